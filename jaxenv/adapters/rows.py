"""Games as rows of NumPy arrays: one row for each learning player, with each game's rows side by side."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters import copies
from jaxenv.adapters.host_actions import checked_rows
from jaxenv.adapters.seats import seated, with_other_seats
from jaxenv.core import actions, layout
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.keys import typed
from jaxenv.core.last_obs import Observed, reads_last_obs, reobserve
from jaxenv.core.samplers import Sampler, Uniform
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, trees

Restart: TypeAlias = Literal["next_step", "same_step", "never"]

_NOTHING_KEPT = Observed(None, None)


class Rows(NamedTuple):
    """A TimeStep whose leaves are all `[row, ...]`. The mask and `active` are in `info`."""

    obs: PyTree
    reward: Any
    terminated: Any
    truncated: Any
    info: dict[str, Any]


class HostBatch:
    """Holds a batch's state between calls. A game is over, and may restart, once its learners are done.

    A copy finishes the running episodes as the original does, and then plays games of its own.
    """

    def __init__(self, batch: Batch, learners: tuple[int, ...], restart: Restart) -> None:
        assert not batch.auto_reset, "restarts follow the learners, not the whole game"
        self.batch, self.env, self.learners = batch, batch.env, learners
        self.params: Any = None  # in place of the batch's
        self.device_arrays = False  # whether rows stay on the device
        self.copies_keep_seed = False  # for an interface that offers no way to seed a copy
        self.state: BatchState | None = None
        self.over = np.zeros(batch.num_envs, bool)
        self._program = _Program(batch, learners, restart)
        self._active = np.zeros(batch.num_envs * len(learners), bool)
        self._kept = _NOTHING_KEPT  # the observation that the next step writes over; no caller ever holds it
        self._salt = copies.no_salt(batch.num_envs)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if not self.copies_keep_seed:
            self._salt = copies.fresh_salt(len(self._salt))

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
        copies.note_play()
        params, rekeyed = self._params(), rekeyed & mask
        if self.state is None or rekeyed.all():
            state, timestep = self.batch.reset(typed(jnp.asarray(keys)), level_ids=level_ids, params=params)
        else:
            continued = copies.salted(np.asarray(self.state.key), self._salt, mask)
            state = self.state.replace(key=np.where(rekeyed[:, None], keys, continued))
            state, timestep = self.batch.reset_where(state, mask, level_ids=level_ids, params=params)
        rows = self._delivered(self._program.rows(timestep))
        self._keep(state, self._program.obs_to_keep(Observed(state.game, timestep.obs), params))
        self._salt = self._salt * ~rekeyed[:, None]  # a seed alone decides the episodes that follow it
        self.over = self.over & ~mask
        self._active = np.array(rows.info["active"])
        return rows

    def step(self, action: Any, batched: bool = True) -> tuple[Rows, Rows | None, np.ndarray]:
        """The step's rows; the rows before any restart within it, or None; and which rows restarted."""
        copies.note_play()
        action = checked_rows(self.batch.env.action_spec, action, self._active, self._name_row, batched)
        state, params = self.require_reset(), self._params()
        # Let go of it first, so that an interrupted step leaves no used-up array behind.
        kept, self._kept = self._kept, _NOTHING_KEPT
        stepped = self._program.step(state, action, params, self._salt, kept.game, kept.obs)
        rows, kept_obs, before_restart = stepped.rows, stepped.kept_obs, None
        over = np.array(stepped.over)
        restarted = over & (stepped.restarted_info is not None)
        if restarted.any():  # only such a step has two observations to show
            obs, mask_info, kept_obs = self._program.observe(stepped.state.game, params, kept_obs)
            before_restart = self._delivered(rows)
            rows = rows._replace(obs=obs, info=stepped.restarted_info | mask_info)
        rows = self._delivered(rows)
        self._keep(stepped.state, kept_obs)
        self.over = over & ~restarted
        self._active = np.array(rows.info["active"])
        return rows, before_restart, restarted.repeat(len(self.learners))

    def _keep(self, state: BatchState, kept_obs: PyTree) -> None:
        self.state = state
        self._kept = _NOTHING_KEPT if kept_obs is None else Observed(state.game, kept_obs)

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


class _Stepped(NamedTuple):
    """What a compiled step gives."""

    state: BatchState
    rows: Rows  # under "same_step", from before the restarts
    over: jax.Array  # bool[game]
    kept_obs: PyTree  # of `rows`, in the batch's layout, if one was given to write over
    restarted_info: dict[str, Any] | None = (
        None  # under "same_step": `info` after the restarts, less the mask
    )


@dataclass(frozen=True)
class _Program:
    """The compiled half of a HostBatch. Equal ones share their code."""

    batch: Batch
    learners: tuple[int, ...]
    restart: Restart

    @jit_with_env(static_argnums=0, donate_argnames="kept_obs")
    def step(
        self, state: BatchState, rows: PyTree, params: Any, salt: Any, observed_game: Any, kept_obs: PyTree
    ) -> _Stepped:
        """It observes once. `kept_obs`, if there is one, is that of `observed_game`, and is used up."""
        env, learners = self.batch.env, np.array(self.learners)
        action = layout.unflatten_players(rows, len(learners))
        action = with_other_seats(env, self.learners, action, self.batch.num_envs)

        def shown(state: BatchState, timestep: TimeStep) -> tuple[Rows, PyTree]:
            if kept_obs is None:
                return self.rows(timestep), None
            obs = reobserve(env, SlotSharding(None), state.game, Observed(observed_game, kept_obs), params)
            return self.rows(timestep.replace(obs=obs)), obs

        was_over = _is_over(state, learners)
        played, timestep = self.batch.step(state, action, params=params)
        over = _is_over(played, learners)
        if self.restart == "never":
            played_rows, obs = shown(played, timestep)
            return _Stepped(played, played_rows, over, obs)

        restarts = was_over if self.restart == "next_step" else over
        played = played.replace(key=copies.salted(played.key, salt, restarts))
        state, fresh = self.batch.reset_where(played, restarts, params=params)
        if self.restart == "same_step":
            played_rows, obs = shown(played, timestep)
            info = self._merged_info(restarts, self.rows(fresh), played_rows)
            info.pop("action_mask", None)
            return _Stepped(state, played_rows, over, obs, info)

        fresh_rows, obs = shown(state, fresh)
        played_rows = self.rows(timestep)
        merged = played_rows._replace(
            obs=fresh_rows.obs, info=self._merged_info(restarts, fresh_rows, played_rows)
        )
        return _Stepped(state, merged, over & ~was_over, obs)

    def _merged_info(self, restarts: jax.Array, fresh: Rows, played: Rows) -> dict[str, Any]:
        # What to act on is right for every row after the restarts; the game's figures only before them.
        to_act_on: dict[str, Any] = {
            name: fresh.info[name] for name in ("action_mask", "active") if name in fresh.info
        }
        return {**trees.select(restarts.repeat(len(self.learners)), fresh.info, played.info), **to_act_on}

    @jit_with_env(static_argnums=0, donate_argnames="kept_obs", keep_unused=True)
    def observe(self, game: Any, params: Any, kept_obs: PyTree) -> tuple[PyTree, dict[str, Any], PyTree]:
        """The rows' observations, the part of `info` that is their mask, and a new `kept_obs` in its room."""
        obs = trees.strongly_typed(self.batch.env.observe_batch(game, params))
        mask_info = self._mask_info(self.batch.env.action_mask_batch(game, params))
        return self._obs_rows(obs), mask_info, None if kept_obs is None else obs

    @jit_with_env(static_argnums=0)
    def obs_to_keep(self, observed: Observed, params: Any) -> PyTree:
        """A copy of the observation, which steps may write over, or None if that would save nothing."""
        # A single game's rows are its observation as it lies, so keeping one apart only adds a copy.
        saves = self.batch.num_envs > 1 and reads_last_obs(self.batch.env, observed, params)
        return jax.tree.map(jnp.copy, observed.obs) if saves else None

    @jit_with_env(static_argnums=0)
    def global_observations(self, state: BatchState, params: Any) -> PyTree:
        return jax.vmap(self.batch.env.global_observation, (0, None))(state.game, params)

    @jit_with_env(static_argnums=0)
    def rows(self, timestep: TimeStep) -> Rows:
        figures = (
            timestep.reward,
            timestep.terminated,
            timestep.truncated,
            {**timestep.info, "active": timestep.active},
        )
        reward, terminated, truncated, info = jax.tree.map(
            lambda leaf: self._to_rows(leaf, layout.env_axis_of_figure(leaf)), figures
        )
        info |= self._mask_info(timestep.action_mask)
        return Rows(self._obs_rows(timestep.obs), reward, terminated, truncated, info)

    def _obs_rows(self, obs: PyTree) -> PyTree:
        return jax.tree.map(self._to_rows, obs, layout.env_axes_of_spec(self.batch.env.observation_spec))

    def _mask_info(self, action_mask: PyTree) -> dict[str, Any]:
        env = self.batch.env
        masks = env.expand_mask(jax.tree.map(lambda leaf: self._to_rows(leaf, 1), action_mask))
        if not jax.tree.leaves(masks):
            return {}
        return {"action_mask": _as_int8(actions.opened_masks(env.action_spec, masks))}

    def _to_rows(self, leaf: jax.Array, env_axis: int) -> jax.Array:
        learners = np.array(self.learners)
        if env_axis == 0:
            return leaf.repeat(len(learners), axis=0)
        return layout.flatten_players(leaf if len(learners) == len(leaf) else leaf[learners])


def _is_over(state: BatchState, learners: np.ndarray) -> jax.Array:
    return (state.game.done | state.game.scripted)[:, learners].all(axis=1)


def _as_int8(mask: PyTree) -> PyTree:
    """As Gymnasium needs: nested dicts of int8, without the parts that are continuous."""
    if isinstance(mask, jax.Array):
        return mask.astype(jnp.int8)
    parts = mask.items() if isinstance(mask, dict) else enumerate(mask)
    return {name: _as_int8(part) for name, part in parts if jax.tree.leaves(part)}
