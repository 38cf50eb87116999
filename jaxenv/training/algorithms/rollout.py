"""Playing a Batch with an Agent, and keeping what learning needs.

A slot has one row for each seat that the caller can hold at once, so the network never runs for a seat that
is always handed over. Everything kept is `[step, env, row, ...]`, except what all of a slot's players share.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import keys, layout
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.last_obs import Observed, scan_over_last_obs
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import chunk_for, trees, update_slots
from jaxenv.training.algorithms.advantages import Outcomes
from jaxenv.training.networks.agent import Agent, Decision, Sight
from jaxenv.wrappers.base import find_wrapper
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

_CPU_CHUNK = 32


class Position(NamedTuple):
    """Where a rollout begins."""

    batch: BatchState
    obs: PyTree  # as in a TimeStep
    action_mask: PyTree
    memory: PyTree  # leaves are [env, row, ...]


class Episodes(NamedTuple):
    """`[step, env]` figures of each slot's episode, which are final where it `ended`."""

    ended: jax.Array  # bool
    level: jax.Array  # int32
    lineup: jax.Array  # int32; 0 without Opponents
    length: jax.Array  # int32; in steps
    score: jax.Array  # float32; the mean return of the caller's players
    outcome: jax.Array | None  # int32; of the caller's first seat, in a game with winners
    finishers: jax.Array  # int32; the caller's players who ended on this step, whether or not the slot did
    metrics: dict[str, jax.Array]  # float32; the game's `info["metrics"]`, summed over them


class Rollout(NamedTuple):
    sights: Sight
    memories: PyTree  # before each step
    decisions: Decision
    outcomes: Outcomes
    episodes: Episodes


class _Inputs(NamedTuple):
    """What a row acts on."""

    memory: PyTree
    raw_key: jax.Array  # uint32[2]
    sight: Sight
    action_mask: PyTree


@dataclass(frozen=True)
class Collector:
    batch: Batch
    agent: Agent

    @cached_property
    def num_rows(self) -> int:
        opponents = find_wrapper(self.batch.env, Opponents)
        if opponents is None:
            return self.batch.env.num_players
        return int((opponents.seating == CALLER).sum(axis=1).max())

    @property
    def row_axes(self) -> Sight:
        """For `vmap` over the rows of one slot's Sight."""
        obs = jax.tree.map(lambda spec: None if spec.shared else 0, self.batch.env.observation_spec)
        return Sight(obs, 0, 0, None)  # type: ignore[arg-type]

    def sights_at(self, sights: Sight, *where: jax.Array) -> Sight:
        """Some rows' Sights. The last of `where` is the row, and the one before it the slot."""
        return jax.tree.map(
            lambda axis, tree: trees.index(tree, where[:-1] if axis is None else where),
            self.row_axes,
            sights,
            is_leaf=lambda axis: axis is None,
        )

    def start(self, key: jax.Array, params: Any) -> Position:
        state, ts = self.batch.reset(key, params=params)
        memory = jax.tree.map(
            lambda leaf: jnp.tile(leaf, (self.batch.num_envs, self.num_rows, 1)), self.agent.blank_memory()
        )
        return Position(state, ts.obs, ts.action_mask, memory)

    def collect(
        self, weights: PyTree, position: Position, key: jax.Array, steps: int, params: Any
    ) -> tuple[Position, Rollout, jax.Array]:
        """The position after `steps` steps, the rollout, and the value of that position as `[env, row]`."""

        def step(position: Position, key: jax.Array) -> tuple[Position, Rollout]:
            return self.step(weights, position, key, params)[:2]

        position, rollout = self.scan(step, position, jax.random.split(key, steps), params)
        return position, rollout, self._act(weights, position, key, params)[-1]

    def scan(
        self, step: Callable[[Position, Any], tuple[Position, Any]], start: Position, inputs: Any, params: Any
    ) -> tuple[Position, Any]:
        """`lax.scan` over Positions, with each observation written over the last."""
        return scan_over_last_obs(
            step,
            start,
            inputs,
            env=self.batch.env,
            sharding=SlotSharding(self.batch.devices),
            params=params,
            observed=lambda position: Observed(position.batch.game, position.obs),
            with_obs=lambda position, obs: position._replace(obs=obs),
        )

    def step(
        self, weights: PyTree, position: Position, key: jax.Array, params: Any
    ) -> tuple[Position, Rollout, PyTree]:
        """The next position, one step of a rollout, and the action that was played."""
        action, player_memory, sight, memory, decision, value = self._act(weights, position, key, params)

        def final_value(obs: PyTree, global_obs: PyTree, memory: PyTree) -> jax.Array:
            seats = jnp.arange(self.batch.env.num_players, dtype=jnp.int32)
            last = Sight(obs, seats, jnp.zeros(len(seats), bool), global_obs)
            return jax.vmap(self.agent.value, (None, 0, self.row_axes))(weights, memory, last)

        state, ts = self.batch.step(
            position.batch, action, on_end=final_value, end_args=player_memory, params=params
        )
        report = SlotSharding(self.batch.devices).map(
            jax.vmap(self._report, (0, 0, 0, _figure_axes(ts))), (0, 0, 0, _figure_axes(ts)), 0
        )
        outcomes, episodes = report(
            position.batch.game, sight.seat, value, ts.replace(obs=None, action_mask=None)
        )
        played = Rollout(sight, position.memory, decision, outcomes, episodes)
        return Position(state, ts.obs, ts.action_mask, memory), played, action

    def _act(self, weights: PyTree, position: Position, key: jax.Array, params: Any) -> Any:
        in_axes, out_axes = (None, None, 0, 0, 0, self._obs_axes, 1, 0), (1, 1, 0, 0, 0, 0)
        return SlotSharding(self.batch.devices).map(self._act_on_device, in_axes, out_axes)(
            weights,
            params,
            keys.one_per_slot(key, self.batch.num_envs),
            position.batch.game,
            position.batch.episode_length == 0,
            *position[1:],
        )

    @property
    def _obs_axes(self) -> PyTree:
        return layout.env_axes_of_spec(self.batch.env.observation_spec)

    def _act_on_device(
        self,
        weights: PyTree,
        params: Any,
        raw_keys: jax.Array,
        game: Any,
        first: jax.Array,
        obs: PyTree,
        action_mask: PyTree,
        memory: PyTree,
    ) -> tuple[Any, ...]:
        inputs_of_slots = jax.vmap(self._inputs_of_slot, (None, 0, 0, 0, self._obs_axes, 1, 0))
        inputs, wanted = inputs_of_slots(params, raw_keys, game, first, obs, action_mask, memory)
        if wanted is None:
            act_in_slot = jax.vmap(self._act_in_row, (None, _Inputs(0, 0, self.row_axes, 0)))  # type: ignore[arg-type]
            action, memory, decision, value = jax.vmap(act_in_slot, (None, 0))(weights, inputs)
        else:
            action, memory, decision, value = self._act_where(wanted, weights, inputs, obs)
        action, player_memory = jax.vmap(self._of_players, out_axes=1)(game.scripted, (action, memory))
        return action, player_memory, inputs.sight, memory, decision, value

    def _inputs_of_slot(
        self,
        params: Any,
        raw_key: jax.Array,
        game: Any,
        first: jax.Array,
        obs: PyTree,
        action_mask: PyTree,
        memory: PyTree,
    ) -> tuple[_Inputs, jax.Array | None]:
        """What each row acts on; and in a game that has padding, `bool[row]` for the rows that are none."""
        env, rows = self.batch.env, self.num_rows
        seats = jnp.arange(rows, dtype=jnp.int32)
        if rows < env.num_players:
            seats = jnp.argsort(game.scripted, stable=True)[:rows].astype(jnp.int32)

        def of_rows(tree: PyTree) -> PyTree:
            return tree if rows == env.num_players else trees.index(tree, seats)

        sight = Sight(
            jax.tree.map(
                lambda spec, leaf: leaf if spec.shared else of_rows(leaf), env.observation_spec, obs
            ),
            seats,
            jnp.full(rows, first),
            env.global_observation(game, params) if self.agent.config.central_critic else None,
        )
        row_keys = jax.random.key_data(jax.random.split(keys.typed(raw_key), rows))
        padding = env.empty_seats(game)
        wanted = None if padding is None else ~of_rows(padding)
        return _Inputs(memory, row_keys, sight, of_rows(action_mask)), wanted

    def _of_players(self, scripted: jax.Array, of_rows: PyTree) -> PyTree:
        """One slot's `[row, ...]` as `[player, ...]`. A seat that is handed over gets a neighbour's row."""
        if self.num_rows == self.batch.env.num_players:
            return of_rows
        return trees.index(of_rows, jnp.maximum(jnp.cumsum(~scripted) - 1, 0))

    def _act_in_row(self, weights: PyTree, inputs: _Inputs) -> Any:
        key = keys.typed(inputs.raw_key)
        return self.agent.act(weights, inputs.memory, key, inputs.sight, inputs.action_mask)

    def _act_where(self, wanted: jax.Array, weights: PyTree, inputs: _Inputs, obs: PyTree) -> Any:
        """What the wanted `[slot, row]` decide, and zeros for the others, which cost nothing.

        Their observations come from the batch's own `obs`. To read those of `inputs`, the loop would need a
        transposed copy of them all, padding included.
        """

        def act(_zeros: Any, chosen: jax.Array) -> Any:
            slot, row = jnp.divmod(chosen, self.num_rows)
            sight = self.sights_at(inputs.sight, slot, row)
            own_obs = jax.tree.map(
                lambda spec, leaf: leaf[slot] if spec.shared else leaf[sight.seat, slot],
                self.batch.env.observation_spec,
                obs,
            )
            memory, raw_key, action_mask = trees.index(
                (inputs.memory, inputs.raw_key, inputs.action_mask), (slot, row)
            )
            own = _Inputs(memory, raw_key, sight._replace(obs=own_obs), action_mask)
            return jax.vmap(self._act_in_row, (None, 0))(weights, own)

        zeros = trees.zeros_like(jax.eval_shape(act, None, jnp.zeros(wanted.size, jnp.int32)))
        decided = update_slots(wanted.ravel(), act, zeros, chunk_for(wanted.size, _CPU_CHUNK))
        return jax.tree.map(lambda leaf: leaf.reshape(*wanted.shape, *leaf.shape[1:]), decided)

    def _report(
        self, game: Any, seats: jax.Array, value: jax.Array, ts: TimeStep
    ) -> tuple[Outcomes, Episodes]:
        """One slot's step, from its state before the step and its TimeStep after it."""
        ended, held = ts.done.all(), ~game.scripted[seats]
        if (padding := self.batch.env.empty_seats(game)) is not None:
            held &= ~padding[seats]
        finishes = held & (ts.terminated | ts.truncated)[seats]
        outcomes = Outcomes(
            active=held & ~game.done[seats],
            value=value,
            reward=ts.info.get("discounted_reward", ts.reward)[seats],
            ticks=jnp.full(len(seats), ts.info.get("ticks", 1), jnp.int32),
            terminated=ts.terminated[seats],
            truncated=ts.truncated[seats],
            slot_ended=jnp.full(len(seats), ended),
            final_value=ts.info["final"][seats],
            team=jnp.array(self.batch.env.teams, jnp.int32)[seats],
        )
        episodes = Episodes(
            ended=ended & held.any(),
            level=ts.info["level"],
            lineup=ts.info.get("lineup", jnp.int32(0)),
            length=ts.info["episode_length"],
            score=jnp.mean(ts.info["episode_return"][seats], where=held),
            outcome=ts.info["outcome"][seats[held.argmax()]] if "outcome" in ts.info else None,
            finishers=finishes.sum(dtype=jnp.int32),
            metrics={
                name: each[seats].sum(where=finishes) for name, each in ts.info.get("metrics", {}).items()
            },
        )
        return outcomes, episodes


def _figure_axes(ts: TimeStep) -> TimeStep:
    return jax.tree.map(layout.env_axis_of_figure, ts.replace(obs=None, action_mask=None))
