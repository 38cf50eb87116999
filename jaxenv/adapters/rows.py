"""A batch as rows: one for each learner, with each slot's rows side by side.

A learner is a player that an adapter's caller plays. Everything here is compiled; `HostBatch` drives it.
"""

from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from typing_extensions import TypeVar

from jaxenv.adapters import copies
from jaxenv.adapters.seats import live_learners, with_other_seats
from jaxenv.core import actions, layout
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.last_obs import Observed, reads_last_obs, reobserve
from jaxenv.core.params import Params
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, trees

Restart: TypeAlias = Literal["next_step", "same_step", "never"]
"""When a slot restarts after its learners are done. These are Gymnasium's three modes of auto-reset."""

Info: TypeAlias = dict[str, PyTree]
"""A TimeStep's `info`, or part of it."""

ArrayT = TypeVar("ArrayT", default=np.ndarray)


class Rows(NamedTuple, Generic[ArrayT]):
    """A TimeStep whose leaves are all `[row, ...]`."""

    obs: PyTree
    """Each row's observation. A shared one is repeated for every row."""

    reward: ArrayT
    """`float32[row]`."""

    terminated: ArrayT
    """`bool[row]`. The rules ended the learner's episode on this step."""

    truncated: ArrayT
    """`bool[row]`. A limit ended it on this step."""

    info: Info
    """The TimeStep's `info`, with "active", and with an int8 "action_mask" unless actions are continuous."""


class StepOutput(NamedTuple):
    """What a compiled step gives."""

    state: BatchState
    """The state after any restarts."""

    rows: Rows[jax.Array]
    """The step's results. Under "same_step" they are from before the restarts."""

    over: jax.Array
    """`bool[env]`. The slot's learners are done. Under "same_step" it has restarted since."""

    last_obs: PyTree
    """The observation of `rows` in the batch's layout, or None if the step was given none to write over."""

    restarted_info: Info | None = None
    """Under "same_step", the rows' `info` after the restarts, without the mask."""


class Observation(NamedTuple):
    """What the learners see of a state."""

    obs: PyTree
    """`[row, ...]`."""

    mask_info: Info
    """The entry "action_mask" of the rows' `info`, if there is one."""

    last_obs: PyTree
    """The same observation in the batch's layout, or None if there was none to write over."""


@dataclass(frozen=True)
class RowProgram:
    """The compiled half of a HostBatch. Equal ones share their code."""

    batch: Batch
    """The slots, without auto-reset."""

    learners: tuple[int, ...]
    """The players that have rows."""

    restart: Restart
    """When a slot restarts."""

    @jit_with_env(static_argnums=0, donate_argnames="last_obs")
    def step(
        self,
        state: BatchState,
        row_actions: PyTree,
        params: Params,
        salt: jax.Array,
        last_game: State | None,
        last_obs: PyTree,
    ) -> StepOutput:
        """Play one step and make the restarts that are due. It observes only once.

        Args:
            state: The batch's state.
            row_actions: `[row, ...]`, in range.
            params: The game's parameters.
            salt: `uint32[env, 2]`. It is mixed into the key of a slot that restarts; see `copies`.
            last_game: The states that `last_obs` shows.
            last_obs: An observation in the batch's layout, which is written over and so used up; or None.
        """
        env = self.batch.env
        action = layout.unflatten_players(row_actions, len(self.learners))
        action = with_other_seats(env, self.learners, action, self.batch.num_envs)

        def rows_and_obs(state: BatchState, timestep: TimeStep) -> tuple[Rows[jax.Array], PyTree]:
            if last_obs is None:
                return self.rows(timestep), None
            obs = reobserve(env, SlotSharding(None), state.game, Observed(last_game, last_obs), params)
            return self.rows(timestep.replace(obs=obs)), obs

        was_over = self._is_over(state)
        played, timestep = self.batch.step(state, action, params=params)
        over = self._is_over(played)
        if self.restart == "never":
            played_rows, obs = rows_and_obs(played, timestep)
            return StepOutput(played, played_rows, over, obs)

        restarts = was_over if self.restart == "next_step" else over
        played = played.replace(key=copies.salted(played.key, salt, restarts))
        restarted, first_timestep = self.batch.reset_where(played, restarts, params=params)
        if self.restart == "same_step":
            played_rows, obs = rows_and_obs(played, timestep)
            info = self._merged_info(restarts, self.rows(first_timestep), played_rows)
            info.pop("action_mask", None)
            return StepOutput(restarted, played_rows, over, obs, info)

        restarted_rows, obs = rows_and_obs(restarted, first_timestep)
        played_rows = self.rows(timestep)
        info = self._merged_info(restarts, restarted_rows, played_rows)
        rows = played_rows._replace(obs=restarted_rows.obs, info=info)
        return StepOutput(restarted, rows, over & ~was_over, obs)

    @jit_with_env(static_argnums=0, donate_argnames="last_obs", keep_unused=True)
    def observe(self, game: State, params: Params, last_obs: PyTree) -> Observation:
        """Observe `game`, whose leaves are `[env, ...]`. The result reuses the memory of `last_obs`."""
        obs = trees.strongly_typed(self.batch.env.observe_batch(game, params))
        masks = self._mask_info(self.batch.env.action_mask_batch(game, params))
        return Observation(self._obs_rows(obs), masks, None if last_obs is None else obs)

    @jit_with_env(static_argnums=0)
    def obs_to_keep(self, observed: Observed, params: Params) -> PyTree:
        """A copy of the observation, which steps may write over, or None if that would save nothing."""
        # A single slot's rows are its observation as it lies, so keeping one apart only adds a copy.
        saves_work = self.batch.num_envs > 1 and reads_last_obs(self.batch.env, observed, params)
        return jax.tree.map(jnp.copy, observed.obs) if saves_work else None

    @jit_with_env(static_argnums=0)
    def global_observations(self, state: BatchState, params: Params) -> PyTree:
        """Each slot's global observation, `[env, ...]`."""
        return jax.vmap(self.batch.env.global_observation, (0, None))(state.game, params)

    @jit_with_env(static_argnums=0)
    def rows(self, timestep: TimeStep) -> Rows[jax.Array]:
        """The learners' part of a batch's TimeStep."""

        def to_rows(leaf: jax.Array) -> jax.Array:
            return self._to_rows(leaf, layout.env_axis_of_figure(leaf))

        info = jax.tree.map(to_rows, {**timestep.info, "active": timestep.active})
        return Rows(
            obs=self._obs_rows(timestep.obs),
            reward=to_rows(timestep.reward),
            terminated=to_rows(timestep.terminated),
            truncated=to_rows(timestep.truncated),
            info=info | self._mask_info(timestep.action_mask),
        )

    def _is_over(self, state: BatchState) -> jax.Array:
        """`bool[env]`. No learner has an action left to choose."""
        return ~live_learners(state.game, self.learners).any(axis=1)

    def _merged_info(self, restarts: jax.Array, restarted: Rows[jax.Array], played: Rows[jax.Array]) -> Info:
        info = trees.select(restarts.repeat(len(self.learners)), restarted.info, played.info)
        # These two are about the next action, so every row takes them from after the restarts.
        for name in ("action_mask", "active"):
            if name in restarted.info:
                info[name] = restarted.info[name]
        return info

    def _obs_rows(self, obs: PyTree) -> PyTree:
        env_axes = layout.env_axes_of_spec(self.batch.env.observation_spec)
        return jax.tree.map(self._to_rows, obs, env_axes)

    def _mask_info(self, action_mask: PyTree) -> Info:
        return mask_info(self.batch.env, jax.tree.map(lambda leaf: self._to_rows(leaf, 1), action_mask))

    def _to_rows(self, leaf: jax.Array, env_axis: int) -> jax.Array:
        """`[player, env, ...]`, or a shared `[env, ...]`, as `[row, ...]`."""
        if env_axis == 0:
            return leaf.repeat(len(self.learners), axis=0)
        everyone_learns = len(self.learners) == len(leaf)
        return layout.flatten_players(leaf if everyone_learns else leaf[np.array(self.learners)])


def mask_info(env: Environment, action_mask: PyTree) -> Info:
    """The rows' masks as the entry "action_mask" of their `info`, or no entry if actions are continuous."""
    masks = env.expand_mask(action_mask)
    if not jax.tree.leaves(masks):
        return {}
    return {"action_mask": _as_int8(actions.opened_masks(env.action_spec, masks))}


def _as_int8(mask: PyTree) -> PyTree:
    """A mask as Gymnasium needs it: nested dicts of int8, without the parts that are continuous."""
    if isinstance(mask, jax.Array):
        return mask.astype(jnp.int8)
    parts = mask.items() if isinstance(mask, dict) else enumerate(mask)
    return {name: _as_int8(part) for name, part in parts if jax.tree.leaves(part)}
