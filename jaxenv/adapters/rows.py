"""Games as rows of NumPy arrays: one row for each learning player, with each game's rows side by side."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters.host_actions import checked_rows
from jaxenv.adapters.seats import seated, with_other_seats
from jaxenv.core import actions, layout, trees
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.keys import typed
from jaxenv.core.samplers import Sampler, Uniform
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep

Restart: TypeAlias = Literal["next_step", "same_step", "never"]


class Rows(NamedTuple):
    """A TimeStep whose leaves are all `[row, ...]`. The mask and `active` are in `info`."""

    obs: PyTree
    reward: Any
    terminated: Any
    truncated: Any
    info: dict[str, Any]


class HostBatch:
    """Holds a batch's state between calls. A game is over, and may restart, once its learners are done."""

    def __init__(self, batch: Batch, learners: tuple[int, ...], restart: Restart) -> None:
        assert not batch.auto_reset, "restarts follow the learners, not the whole game"
        self.batch, self.env, self.learners = batch, batch.env, learners
        self.params: Any = None  # in place of the batch's
        self.device_arrays = False  # whether rows stay on the device
        self.state: BatchState | None = None
        self.over = np.zeros(batch.num_envs, bool)
        self._program = _Program(batch, learners, restart)
        self._active = np.zeros(batch.num_envs * len(learners), bool)

    @classmethod
    def of(
        cls,
        env: Environment,
        num_games: int,
        restart: Restart,
        opponent: Any = None,
        seat: int = 0,
        sampler: Sampler | None = None,
    ) -> Self:
        env, learners = seated(env, opponent, seat)
        return cls(Batch(env, num_games, sampler=sampler or Uniform(), auto_reset=False), learners, restart)

    def reset_with_seeds(self, seeds: Sequence[int | None], mask: Any = None, level_ids: Any = None) -> Rows:
        """A game without a seed continues its stream, or at the first reset takes fresh entropy."""
        rekeyed = np.array([seed is not None or self.state is None for seed in seeds])
        keys = np.zeros((len(seeds), 2), np.uint32)
        for game in np.flatnonzero(rekeyed).tolist():
            keys[game] = draw_key(np.random.default_rng(seeds[game]))
        return self.reset(keys, rekeyed, np.ones_like(rekeyed) if mask is None else mask, level_ids)

    def reset(self, keys: np.ndarray, rekeyed: np.ndarray, mask: np.ndarray, level_ids: Any = None) -> Rows:
        """Restart the games in `mask`. Those `rekeyed` take their `keys`; others continue their stream."""
        params, rekeyed = self._params(), rekeyed & mask
        if self.state is None or rekeyed.all():
            state, timestep = self.batch.reset(typed(jnp.asarray(keys)), level_ids=level_ids, params=params)
        else:
            state = self.state.replace(key=np.where(rekeyed[:, None], keys, self.state.key))
            state, timestep = self.batch.reset_where(state, mask, level_ids=level_ids, params=params)
        rows = self._delivered(self._program.rows(timestep))
        self.state, self.over, self._active = state, self.over & ~mask, np.array(rows.info["active"])
        return rows

    def step(self, action: Any, batched: bool = True) -> tuple[Rows, Rows | None, np.ndarray]:
        """The step's rows; the rows before any restart within it, or None; and which rows restarted."""
        action = checked_rows(self.batch.env.action_spec, action, self._active, self._name_row, batched)
        self.state, rows, before_restart, over = self._program.step(self.state, action, self._params())
        rows, over = self._delivered((rows, over))
        over = np.array(over)
        restarted = over & (before_restart is not None)
        self.over = over & ~restarted
        self._active = np.array(rows.info["active"])
        return (
            rows,
            self._delivered(before_restart) if restarted.any() else None,
            restarted.repeat(len(self.learners)),
        )

    def require_reset(self) -> BatchState:
        if self.state is None:
            raise RuntimeError("Call reset first")
        return self.state

    def global_observations(self) -> PyTree:
        """`[game, ...]`."""
        return self._delivered(self._program.global_observations(self.require_reset(), self._params()))

    def render(self, game: int) -> np.ndarray:
        return self.batch.render(self.require_reset(), game, params=self._params())

    def frames(self, render_mode: str | None) -> list[np.ndarray] | None:
        """One for each game."""
        if render_mode is None:
            warnings.warn('render needs render_mode="rgb_array" to be given to the constructor', stacklevel=3)
            return None
        return [self.render(game) for game in range(self.batch.num_envs)]

    def _delivered(self, tree: Any) -> Any:
        """Copies, because a view of a JAX array is read-only."""
        return tree if self.device_arrays else jax.tree.map(np.array, jax.device_get(tree))

    def _params(self) -> Any:
        return self.batch.params if self.params is None else self.params

    def _name_row(self, row: int) -> str:
        game, learner = divmod(row, len(self.learners))
        return f"player {self.learners[learner]}" + f" of game {game} (row {row})" * (len(self._active) > 1)


def draw_key(generator: np.random.Generator) -> np.ndarray:
    """A raw key. Seeds go through NumPy because JAX would drop their high bits."""
    return generator.integers(2**32, size=2, dtype=np.uint32)


@dataclass(frozen=True)
class _Program:
    """The compiled half of a HostBatch. Equal ones share their code."""

    batch: Batch
    learners: tuple[int, ...]
    restart: Restart

    @partial(jax.jit, static_argnums=0)
    def step(
        self, state: BatchState, rows: PyTree, params: Any
    ) -> tuple[BatchState, Rows, Rows | None, jax.Array]:
        env, learners = self.batch.env, np.array(self.learners)
        action = layout.unflatten_players(rows, len(learners))
        action = with_other_seats(env, self.learners, action, self.batch.num_envs)

        was_over = _is_over(state, learners)
        state, timestep = self.batch.step(state, action, params=params)
        over, played = _is_over(state, learners), self.rows(timestep)
        if self.restart == "never":
            return state, played, None, over

        restarts = was_over if self.restart == "next_step" else over
        state, timestep = self.batch.reset_where(state, restarts, params=params)
        fresh, restarted_rows = self.rows(timestep), restarts.repeat(len(learners))
        # What to act on is right for every row after the restarts; the game's figures only before them.
        to_act_on = {name: fresh.info[name] for name in ("action_mask", "active") if name in fresh.info}
        info = {**trees.select(restarted_rows, fresh.info, played.info), **to_act_on}
        merged = played._replace(obs=fresh.obs, info=info)
        if self.restart == "next_step":
            return state, merged, None, over & ~was_over
        return state, merged, played, over

    @partial(jax.jit, static_argnums=0)
    def global_observations(self, state: BatchState, params: Any) -> PyTree:
        return jax.vmap(self.batch.env.global_observation, (0, None))(state.game, params)

    @partial(jax.jit, static_argnums=0)
    def rows(self, timestep: TimeStep) -> Rows:
        env, learners = self.batch.env, np.array(self.learners)

        def to_rows(leaf: jax.Array, env_axis: int) -> jax.Array:
            if env_axis == 0:
                return leaf.repeat(len(learners), axis=0)
            return layout.flatten_players(leaf if len(learners) == len(leaf) else leaf[learners])

        figures = (
            timestep.reward,
            timestep.terminated,
            timestep.truncated,
            {**timestep.info, "active": timestep.active},
        )
        reward, terminated, truncated, info = jax.tree.map(
            lambda leaf: to_rows(leaf, layout.env_axis_of_figure(leaf)), figures
        )
        masks = env.expand_mask(jax.tree.map(lambda leaf: to_rows(leaf, 1), timestep.action_mask))
        if jax.tree.leaves(masks):
            info["action_mask"] = _as_int8(actions.opened_masks(env.action_spec, masks))
        obs = jax.tree.map(to_rows, timestep.obs, layout.env_axes_of_spec(env.observation_spec))
        return Rows(obs, reward, terminated, truncated, info)


def _is_over(state: BatchState, learners: np.ndarray) -> jax.Array:
    return (state.game.done | state.game.scripted)[:, learners].all(axis=1)


def _as_int8(mask: PyTree) -> PyTree:
    """As Gymnasium needs: nested dicts of int8, without the parts that are continuous."""
    if isinstance(mask, jax.Array):
        return mask.astype(jnp.int8)
    parts = mask.items() if isinstance(mask, dict) else enumerate(mask)
    return {name: _as_int8(part) for name, part in parts if jax.tree.leaves(part)}
