"""Playing a Batch with an Agent, and keeping what learning needs.

A slot has one row for each seat that the caller can hold at once, so the network never runs for a seat that
is always handed over. Everything kept is `[step, env, row, ...]`, except what all of a slot's players share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import keys, layout
from jaxenv.core.batch import Batch
from jaxenv.core.last_obs import Observed, scan_over_last_obs
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import chunk_for, on_accelerator, trees, update_slots
from jaxenv.training.algorithms.advantages import Outcomes
from jaxenv.training.algorithms.episode_counts import EpisodeCounts
from jaxenv.training.algorithms.state_parts import batch_state_in
from jaxenv.training.algorithms.teacher import Adviser, TeacherMemory
from jaxenv.training.algorithms.value_heads import ValueHeads
from jaxenv.training.networks.agent import Agent, AgentInput, AgentStep, Decision
from jaxenv.wrappers.base import find_wrapper
from jaxenv.wrappers.batch_wrapper import BatchWrapper
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

_CPU_CHUNK = 32  # rows
_CPU_INPUTS = 2**19  # floats, in one pass of the network


class Position(NamedTuple):
    """Where a rollout begins."""

    batch: Any  # the batch's state
    obs: PyTree  # as in a TimeStep
    action_mask: PyTree
    memory: PyTree  # the network's; leaves are [env, row, ...]
    teacher_memory: TeacherMemory | None = None  # leaves are [env, ...]


class Actors(NamedTuple):
    """Who chooses the caller's actions."""

    weights: PyTree  # the learner's
    teacher_weights: PyTree = None
    teacher_share: jax.Array | None = None  # float32[]; the chance that the teacher's action is played


class Rollout(NamedTuple):
    """What was played."""

    inputs: AgentInput
    memories: PyTree  # before each step
    decisions: Decision
    labels: list[jax.Array] | None  # the teacher's choices
    outcomes: Outcomes  # its values and rewards have a last axis for the value heads
    counts: EpisodeCounts  # [step, env]
    level: jax.Array  # int32[step, env]


class Played(NamedTuple):
    """One step of a rollout."""

    position: Position  # after it
    kept: Rollout
    action: PyTree  # [player, env, ...]


class _Slots(NamedTuple):
    """What a device needs of its slots in order to act."""

    raw_keys: jax.Array  # uint32[env, 2]
    first: jax.Array  # bool[env]
    position: Position  # with the games in place of the batch's state


class _Row(NamedTuple):
    """What one row acts on."""

    memory: PyTree
    raw_key: jax.Array  # uint32[2]
    seen: AgentInput
    action_mask: PyTree


class _Acted(NamedTuple):
    """What the caller's seats have decided."""

    action: PyTree  # [player, env, ...]
    player_memory: PyTree  # [player, env, ...]; for the value of a final observation
    seen: AgentInput  # this and the rest are [env, row, ...]
    step: AgentStep
    labels: list[jax.Array] | None
    teacher_memory: TeacherMemory | None


@dataclass(frozen=True)
class Collector:
    """Plays rollouts. With an `adviser`, each step also gets a teacher's labels."""

    batch: Batch | BatchWrapper
    agent: Agent
    heads: ValueHeads
    adviser: Adviser | None = None

    @cached_property
    def num_rows(self) -> int:
        """The most seats that the caller holds in one episode."""
        opponents = find_wrapper(self.batch.env, Opponents)
        if opponents is None:
            return self.batch.env.num_players
        return int((opponents.seating == CALLER).sum(axis=1).max())

    @property
    def row_axes(self) -> AgentInput:
        """For `vmap` over the rows of one slot's input."""
        obs = jax.tree.map(lambda spec: None if spec.shared else 0, self.batch.observation_spec)
        return AgentInput(obs, seat=0, first=0, global_obs=None)  # type: ignore[arg-type]

    @property
    def env_axes(self) -> Position:
        """The env axis of each part of a Position."""
        obs_axes = layout.env_axes_of_spec(self.batch.observation_spec)
        return Position(batch=0, obs=obs_axes, action_mask=1, memory=0, teacher_memory=0)  # type: ignore[arg-type]

    def inputs_at(self, inputs: AgentInput, *where: jax.Array) -> AgentInput:
        """Some rows' inputs. The last of `where` is the row, and the one before it the slot."""
        return jax.tree.map(
            lambda axis, tree: trees.index(tree, where[:-1] if axis is None else where),
            self.row_axes,
            inputs,
            is_leaf=lambda axis: axis is None,
        )

    def start(self, key: jax.Array, params: Any) -> Position:
        """A new episode in every slot."""
        state, ts = self.batch.reset(key, params=params)

        def repeated(tree: PyTree, *axes: int) -> PyTree:
            return jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (*axes, *leaf.shape)), tree)

        memory = repeated(self.agent.initial_memory(), self.batch.num_envs, self.num_rows)
        teacher_memory = self.adviser and self.adviser.first_memory(key, self.num_rows)
        return Position(state, ts.obs, ts.action_mask, memory, repeated(teacher_memory, self.batch.num_envs))

    @jax.named_scope("collect")
    def collect(
        self, actors: Actors, position: Position, key: jax.Array, steps: int, params: Any
    ) -> tuple[Position, Rollout, jax.Array]:
        """The position after `steps` steps, the rollout, and that position's value as `[env, row, head]`."""

        def step(position: Position, key: jax.Array) -> tuple[Position, Rollout]:
            played = self.step(actors, position, key, params)
            return played.position, played.kept

        position, rollout = self.scan(step, position, jax.random.split(key, steps), params)
        return position, rollout, self._act(actors, position, key, params, advised=False).step.value

    def scan(
        self, step: Callable[[Position, Any], tuple[Position, Any]], start: Position, inputs: Any, params: Any
    ) -> tuple[Position, Any]:
        """`lax.scan` over Positions, with each observation written over the last where that can be done."""
        if not self.batch._shows_own_obs:
            return jax.lax.scan(step, start, inputs)
        return scan_over_last_obs(
            step,
            start,
            inputs,
            env=self.batch.env,
            sharding=self._sharding,
            params=params,
            observed=lambda position: Observed(position.batch.game, position.obs),
            with_obs=lambda position, obs: position._replace(obs=obs),
        )

    def step(self, actors: Actors, position: Position, key: jax.Array, params: Any) -> Played:
        """Act in every slot, and play that."""
        acted = self._act(actors, position, key, params, advised=self.adviser is not None)

        def final_value(obs: PyTree, global_obs: PyTree, memory: PyTree) -> jax.Array:
            seats = jnp.arange(self.batch.env.num_players, dtype=jnp.int32)
            last = AgentInput(obs, seats, jnp.zeros(len(seats), bool), global_obs)
            return jax.vmap(self.agent.value, (None, 0, self.row_axes))(actors.weights, memory, last)

        state, ts = self.batch.step(
            position.batch, acted.action, on_end=final_value, end_args=acted.player_memory, params=params
        )
        game = position.batch.game
        results = ts.replace(obs=None, action_mask=None, reward=self.heads.rewards(ts))
        axes = 0, 0, 0, jax.tree.map(layout.env_axis_of_figure, results)
        outcomes_of_slots = self._sharding.map(jax.vmap(self._outcomes_of_slot, axes), axes, 0)
        kept = Rollout(
            inputs=acted.seen,
            memories=position.memory,
            decisions=acted.step.decision,
            labels=acted.labels,
            outcomes=outcomes_of_slots(game, acted.seen.seat, acted.step.value, results),
            counts=EpisodeCounts.of_step(self.batch.env, game, ts),
            level=ts.info["level"],
        )
        teacher_memory = acted.teacher_memory and acted.teacher_memory._replace(last_reward=ts.reward.T)
        return Played(
            Position(state, ts.obs, ts.action_mask, acted.step.memory, teacher_memory), kept, acted.action
        )

    @property
    def _sharding(self) -> SlotSharding:
        return SlotSharding(self.batch.devices)

    @jax.named_scope("act")
    def _act(
        self, actors: Actors, position: Position, key: jax.Array, params: Any, *, advised: bool
    ) -> _Acted:
        def on_device(actors: Actors, params: Any, slots: _Slots) -> _Acted:
            rows, is_wanted = jax.vmap(self._rows_of_slot, (None, slot_axes))(params, slots)
            if is_wanted is None:
                step = self._act_everywhere(actors.weights, rows)
            else:
                step = self._act_where(is_wanted, actors.weights, rows, slots.position.obs)
            action, labels, teacher_memory = step.action, None, None
            if advised:
                advise = jax.vmap(self._advise_slot, (None, None, slot_axes, 0, 0))
                action, labels, teacher_memory = advise(actors, params, slots, rows.seen.seat, step)
            of_players = jax.vmap(self._of_players, out_axes=1)
            action, player_memory = of_players(slots.position.batch.scripted, (action, step.memory))
            return _Acted(
                action, player_memory, rows.seen, step._replace(action=None), labels, teacher_memory
            )

        slot_axes = _Slots(0, 0, self.env_axes)  # type: ignore[arg-type]
        slots = _Slots(
            raw_keys=keys.one_per_slot(key, self.batch.num_envs),
            first=batch_state_in(position.batch).episode_length == 0,
            position=position._replace(batch=position.batch.game),
        )
        out_axes = _Acted(1, 1, 0, 0, 0, 0)  # type: ignore[arg-type]
        return self._sharding.map(on_device, (None, None, slot_axes), out_axes)(actors, params, slots)

    def _rows_of_slot(self, params: Any, slot: _Slots) -> tuple[_Row, jax.Array | None]:
        """What each row acts on; and in a game that has padding, `bool[row]` for the rows that are none."""
        env, game = self.batch.env, slot.position.batch
        holds_every_seat = self.num_rows == env.num_players
        seats = jnp.arange(self.num_rows, dtype=jnp.int32)
        if not holds_every_seat:
            seats = jnp.argsort(game.scripted, stable=True)[: self.num_rows].astype(jnp.int32)

        def of_rows(tree: PyTree) -> PyTree:
            return tree if holds_every_seat else trees.index(tree, seats)

        specs = self.batch.observation_spec
        seen = AgentInput(
            obs=jax.tree.map(
                lambda spec, leaf: leaf if spec.shared else of_rows(leaf), specs, slot.position.obs
            ),
            seat=seats,
            first=jnp.full(self.num_rows, slot.first),
            global_obs=env.global_observation(game, params) if self.agent.config.central_critic else None,
        )
        row_keys = jax.random.key_data(jax.random.split(keys.typed(slot.raw_keys), self.num_rows))
        padding = env.empty_seats(game)
        is_wanted = None if padding is None else ~of_rows(padding)
        return _Row(slot.position.memory, row_keys, seen, of_rows(slot.position.action_mask)), is_wanted

    def _of_players(self, scripted: jax.Array, of_rows: PyTree) -> PyTree:
        """One slot's `[row, ...]` as `[player, ...]`. A seat that is handed over gets a neighbour's row."""
        if self.num_rows == self.batch.env.num_players:
            return of_rows
        return trees.index(of_rows, jnp.maximum(jnp.cumsum(~scripted) - 1, 0))

    def _act_in_row(self, weights: PyTree, row: _Row) -> AgentStep:
        return self.agent.act(weights, row.memory, keys.typed(row.raw_key), row.seen, row.action_mask)

    def _act_everywhere(self, weights: PyTree, rows: _Row) -> AgentStep:
        """What every `[slot, row]` decides. A CPU takes as many slots at a time as its cache holds."""
        in_slot = partial(jax.vmap(self._act_in_row, (None, _Row(0, 0, self.row_axes, 0))), weights)  # type: ignore[arg-type]
        num_slots = len(rows.raw_key)
        fitting = max(_CPU_INPUTS // self.agent.input_size, _CPU_CHUNK) // self.num_rows
        # A remainder would compile the network again.
        divisors = [size for size in range(fitting // 2 + 1, fitting + 1) if num_slots % size == 0]
        if on_accelerator() or num_slots <= fitting or not divisors:
            return jax.vmap(in_slot)(rows)
        return jax.lax.map(in_slot, rows, batch_size=divisors[-1])

    def _act_where(self, is_wanted: jax.Array, weights: PyTree, rows: _Row, obs: PyTree) -> AgentStep:
        """What the wanted `[slot, row]` decide, and zeros for the others, which cost nothing.

        Their observations come from the batch's own `obs`. To read those of `rows`, the loop would need a
        transposed copy of them all, padding included.
        """

        def act(_zeros: Any, chosen: jax.Array) -> AgentStep:
            slot, row = jnp.divmod(chosen, self.num_rows)
            seen = self.inputs_at(rows.seen, slot, row)
            own_obs = jax.tree.map(
                lambda spec, leaf: leaf[slot] if spec.shared else leaf[seen.seat, slot],
                self.batch.observation_spec,
                obs,
            )
            own = trees.index(rows._replace(seen=None), (slot, row))  # type: ignore[arg-type]
            return jax.vmap(self._act_in_row, (None, 0))(
                weights, own._replace(seen=seen._replace(obs=own_obs))
            )

        zeros = trees.zeros_like(jax.eval_shape(act, None, jnp.zeros(is_wanted.size, jnp.int32)))
        decided = update_slots(is_wanted.ravel(), act, zeros, chunk_for(is_wanted.size, _CPU_CHUNK))
        return jax.tree.map(lambda leaf: leaf.reshape(*is_wanted.shape, *leaf.shape[1:]), decided)

    def _advise_slot(
        self, actors: Actors, params: Any, slot: _Slots, seats: jax.Array, step: AgentStep
    ) -> tuple[PyTree, list[jax.Array], TeacherMemory]:
        """The action to play, the teacher's labels and its next memory. The first two are `[row, ...]`."""
        assert self.adviser is not None
        assert slot.position.teacher_memory is not None
        # Past the keys that the rows have taken from the same one.
        *_, advice_key, share_key = jax.random.split(keys.typed(slot.raw_keys), self.num_rows + 2)
        game, memory = slot.position.batch, slot.position.teacher_memory
        advice, memory = self.adviser.advise(
            actors.teacher_weights, params, memory, advice_key, game, seats, slot.first
        )
        advice = jax.tree.map(lambda leaf, own: leaf.astype(own.dtype), advice, step.action)
        labels = jax.vmap(self.agent.as_labels)(advice, seats, step.decision)
        if actors.teacher_share is None:
            return step.action, labels, memory
        teacher_plays = jax.random.uniform(share_key, seats.shape, jnp.float32) < actors.teacher_share
        return trees.select(teacher_plays, advice, step.action), labels, memory

    def _outcomes_of_slot(self, game: Any, seats: jax.Array, value: jax.Array, ts: TimeStep) -> Outcomes:
        """From one slot's state before a step, and its TimeStep after it."""
        is_active = ~game.scripted & ~game.done
        if (padding := self.batch.env.empty_seats(game)) is not None:
            is_active &= ~padding
        return Outcomes(
            active=is_active[seats],
            value=value,
            reward=ts.reward[seats],
            ticks=jnp.full(len(seats), ts.info.get("ticks", 1), jnp.int32),
            terminated=ts.terminated[seats],
            truncated=ts.truncated[seats],
            slot_ended=jnp.full(len(seats), ts.done.all()),
            final_value=ts.info["final"][seats],
            team=jnp.array(self.batch.env.teams, jnp.int32)[seats],
        )
