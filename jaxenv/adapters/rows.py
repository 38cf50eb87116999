"""Games as rows of NumPy arrays: one row for each learning player, with each game's rows side by side."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters.host_actions import checked_rows
from jaxenv.core import actions, layout, trees
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.specs import Categorical, PyTree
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

    def __init__(self, batch: Batch, learners: tuple[int, ...], restart: Restart, params: Any = None) -> None:
        assert not batch.auto_reset, "restarts follow the learners, not the whole game"
        self.batch, self.learners, self.params = batch, learners, params
        self.state: BatchState | None = None
        self.over = np.zeros(batch.num_envs, bool)
        self._program = _Program(batch, learners, restart)
        self._active = np.zeros(batch.num_envs * len(learners), bool)

    def reset(self, keys: np.ndarray, rekeyed: np.ndarray, mask: np.ndarray, level_ids: Any = None) -> Rows:
        """Restart the games in `mask`. Those `rekeyed` take their `keys`; others continue their stream."""
        params, rekeyed = self._params(), rekeyed & mask
        if self.state is None or rekeyed.all():
            state, timestep = self.batch.reset(_typed(keys), level_ids=level_ids, params=params)
        else:
            state = self.state.replace(key=np.where(rekeyed[:, None], keys, self.state.key))
            state, timestep = self.batch.reset_where(state, mask, level_ids=level_ids, params=params)
        rows = _writable(self._program.rows(timestep))
        self.state, self.over, self._active = state, self.over & ~mask, rows.info["active"].copy()
        return rows

    def step(self, action: Any, batched: bool = True) -> tuple[Rows, Rows | None, np.ndarray]:
        """The step's rows; the rows before any restart within it, or None; and which rows restarted."""
        action = checked_rows(self.batch.env.action_spec, action, self._active, self._name_row, batched)
        self.state, rows, before_restart, over = self._program.step(self.state, action, self._params())
        rows, over = _writable((rows, over))
        restarted = over & (before_restart is not None)
        self.over = over & ~restarted
        self._active = rows.info["active"].copy()
        return (
            rows,
            _writable(before_restart) if restarted.any() else None,
            restarted.repeat(len(self.learners)),
        )

    def render(self, game: int) -> np.ndarray:
        assert self.state is not None
        return self.batch.render(self.state, game, params=self._params())

    def _params(self) -> Any:
        return self.batch.params if self.params is None else self.params

    def _name_row(self, row: int) -> str:
        game, learner = divmod(row, len(self.learners))
        return f"player {self.learners[learner]}" + f" of game {game} (row {row})" * (len(self._active) > 1)


def _typed(keys: Any) -> jax.Array:
    return jax.random.wrap_key_data(keys, impl="threefry2x32")


def _writable(tree: Any) -> Any:
    return jax.tree.map(np.array, jax.device_get(tree))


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
        if len(learners) < env.num_players:
            noop = actions.noop_action(env.action_spec, env.num_players, self.batch.num_envs)
            action = jax.tree.map(lambda every, own: every.at[learners].set(own), noop, action)

        was_over = state.game.done[:, learners].all(axis=1)
        state, timestep = self.batch.step(state, action, params=params)
        over, played = timestep.done[learners].all(axis=0), self.rows(timestep)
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
            info["action_mask"] = _opened(env.action_spec, masks)
        obs = jax.tree.map(to_rows, timestep.obs, layout.env_axes_of_spec(env.observation_spec))
        return Rows(obs, reward, terminated, truncated, info)


def _opened(spec: PyTree, mask: PyTree) -> PyTree:
    """Masks as int8, in which a component that allows nothing allows its 0, as other libraries need."""
    if isinstance(spec, Categorical):
        return actions.with_defaults_open(mask, spec.sizes).astype(jnp.int8)
    parts = spec.items() if isinstance(spec, dict) else enumerate(spec)
    return {name: _opened(part, mask[name]) for name, part in parts if jax.tree.leaves(mask[name])}
