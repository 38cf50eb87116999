"""Playing a Batch with an Agent, and keeping what learning needs.

A slot has one row for each seat that the caller can hold at once, so the network never runs for a seat that
is always handed over. Everything kept is `[step, env, row, ...]`, except what all of a slot's players share.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import keys, layout, trees
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.opponents import CALLER, Opponents
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.slots import across_slots, chunk_for, update_slots
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.core.wrapper import find_wrapper
from jaxenv.training.advantages import Outcomes
from jaxenv.training.agent import Agent, Decision, Sight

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

        position, rollout = jax.lax.scan(step, position, jax.random.split(key, steps))
        return position, rollout, self._act(weights, position, key, params)[-1]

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
        obs_axes = layout.env_axes_of_spec(self.batch.env.observation_spec)
        in_axes, out_axes = (None, None, 0, 0, 0, obs_axes, 1, 0), (1, 1, 0, 0, 0, 0)
        act = jax.vmap(self._act_in_slot, in_axes, out_axes)
        return SlotSharding(self.batch.devices).map(act, in_axes, out_axes)(
            weights,
            params,
            keys.one_per_slot(key, self.batch.num_envs),
            position.batch.game,
            position.batch.episode_length == 0,
            *position[1:],
        )

    def _act_in_slot(
        self,
        weights: PyTree,
        params: Any,
        raw_key: jax.Array,
        game: Any,
        first: jax.Array,
        obs: PyTree,
        action_mask: PyTree,
        memory: PyTree,
    ) -> tuple[Any, ...]:
        env, rows = self.batch.env, self.num_rows
        seats = row_of = jnp.arange(rows, dtype=jnp.int32)
        if rows < env.num_players:
            seats = jnp.argsort(game.scripted, stable=True)[:rows].astype(jnp.int32)
            row_of = jnp.maximum(jnp.cumsum(~game.scripted) - 1, 0)

        def of_rows(tree: PyTree) -> PyTree:
            return tree if rows == env.num_players else trees.index(tree, seats)

        def of_players(tree: PyTree) -> PyTree:
            return tree if rows == env.num_players else trees.index(tree, row_of)

        sight = Sight(
            jax.tree.map(
                lambda spec, leaf: leaf if spec.shared else of_rows(leaf), env.observation_spec, obs
            ),
            seats,
            jnp.full(rows, first),
            env.global_observation(game, params) if self.agent.config.central_critic else None,
        )
        own = (
            memory,
            jax.random.key_data(jax.random.split(keys.typed(raw_key), rows)),
            sight,
            of_rows(action_mask),
        )
        if (padding := env.empty_seats(game)) is None:
            action, memory, decision, value = jax.vmap(self._act_in_row, (None, 0, 0, self.row_axes, 0))(
                weights, *own
            )
        else:
            action, memory, decision, value = across_slots(self._act_where, (~of_rows(padding), own), weights)
        return of_players(action), of_players(memory), sight, memory, decision, value

    def _act_in_row(self, weights: PyTree, memory: PyTree, raw_key: jax.Array, *sees: Any) -> Any:
        return self.agent.act(weights, memory, keys.typed(raw_key), *sees)

    def _act_where(self, of_slots: tuple[jax.Array, Any], weights: PyTree) -> Any:
        """What the wanted `[slot, row]` decide, and zeros for the others, which cost nothing."""
        wanted, (memory, raw_keys, sight, action_mask) = of_slots

        def act(_zeros: Any, chosen: jax.Array) -> Any:
            where = jnp.divmod(chosen, self.num_rows)
            own = (
                *trees.index((memory, raw_keys), where),
                self.sights_at(sight, *where),
                trees.index(action_mask, where),
            )
            return jax.vmap(self._act_in_row, (None, 0, 0, 0, 0))(weights, *own)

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
