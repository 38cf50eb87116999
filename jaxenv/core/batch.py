"""Many episodes at once, each restarting by itself when it ends."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core import keys, layout, sampling, specs
from jaxenv.core.environment import Environment
from jaxenv.core.episodes import no_feedback
from jaxenv.core.final import OnEnd, call_on_end, no_final
from jaxenv.core.inner_actions import checked_action
from jaxenv.core.last_obs import Observed
from jaxenv.core.levels import LevelGenerator, count_levels, id_for_each_slot
from jaxenv.core.pool_check import is_wrong_pool, require_own_pool
from jaxenv.core.rollout import WithRollout
from jaxenv.core.samplers import MAX_TRACKED_LEVELS, Sampler, Uniform
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import chunk_for, jit_with_env, on_accelerator, require_int, trees, update_slots
from jaxenv.kit.code_paths import for_own_devices


class BatchState(struct.PyTreeNode):
    """Everything that a Batch needs to go on, so a copy is a full snapshot."""

    game: Any
    """The environment's State, with leaves `[env, ...]`."""

    key: jax.Array
    """`uint32[env, 2]`. The raw key of each slot's episode."""

    episode_return: jax.Array
    """`float32[env, player]`. Of each slot's episode so far."""

    episode_length: jax.Array
    """`int32[env]`. Likewise, in steps."""

    sampler: PyTree
    """The sampler's state, which you may replace between steps."""

    num_levels: int = struct.field(pytree_node=False)
    """How many levels `params` had at the reset."""

    def _repr_png_(self) -> bytes | None:
        return self.game._repr_png_()


@dataclass(frozen=True)
class Batch(WithRollout):
    """`num_envs` slots that each play one episode after another.

    Slot `e` restarts in the step on which `ts.done[:, e].all()`, on the level that `sampler` chooses.
    """

    env: Environment
    """What every slot plays."""

    num_envs: int
    """The number of slots."""

    _: KW_ONLY

    sampler: Sampler = field(default_factory=Uniform)
    """It chooses each new episode's level."""

    auto_reset: bool = True
    """Without it, a slot whose episode has ended stays frozen."""

    devices: Sequence[Any] | None = None
    """The slots are split evenly over them. By default all are on JAX's default device."""

    reset_chunk: int | None = None
    """The slots of one turn of the loops for `on_end` and for lazy starts. It changes no result."""

    def __post_init__(self) -> None:
        if not isinstance(self.env, Environment):
            raise TypeError(f"Batch needs an Environment, as from jaxenv.make, not {self.env!r}")
        if not isinstance(self.sampler, Sampler):
            raise TypeError(f"sampler must be an instance such as samplers.Uniform(), not {self.sampler!r}")
        object.__setattr__(self, "num_envs", require_int("num_envs", self.num_envs, 1))
        if self.reset_chunk is not None:
            require_int("reset_chunk", self.reset_chunk, 1)
        if self.devices is not None:
            object.__setattr__(self, "devices", tuple(self.devices))
            if not self.devices or self.num_envs % len(self.devices):
                raise ValueError(f"{self.num_envs} envs do not split evenly over {len(self.devices)} devices")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "params"}

    @cached_property
    def params(self) -> Any:
        """The environment's default parameters, with one copy on each device."""
        with jax.ensure_compile_time_eval():
            return self._sharding.replicate(self.env.params)

    @property
    def observation_spec(self) -> PyTree:
        """The environment's. A normaliser round the batch has its own."""
        return self.env.observation_spec

    def reset(
        self,
        key: jax.Array,
        *,
        level_ids: Any = None,
        on_end: OnEnd | None = None,
        end_args: PyTree = None,
        params: Any = None,
    ) -> tuple[BatchState, TimeStep]:
        """Start every slot.

        Args:
            key: One key, or one for each slot.
            level_ids: One id, or `int[env]`, in place of the sampler's choice.
            on_end: The one that `step` will get. `info["final"]` is then zeros in the form that `step`
                gives, so that the TimeStep can be a loop's carry.
            end_args: Likewise.
            params: By default `self.params`.
        """
        params = self._params(params)
        state, timestep = self._reset(key, self._checked_ids(level_ids, params), params)
        if on_end is not None:
            final = no_final(self.env, self._sharding, self.num_envs, on_end, end_args)
            timestep = timestep.replace(info={**timestep.info, "final": final})
        return state, timestep

    def step(
        self,
        state: BatchState,
        action: PyTree,
        *,
        on_end: OnEnd | None = None,
        end_args: PyTree = None,
        last_obs: PyTree = None,
        params: Any = None,
    ) -> tuple[BatchState, TimeStep]:
        """Play one step in every slot.

        Args:
            state: From `reset` or the last step.
            action: Its leaves are `[player, env, ...]`.
            on_end: `on_end(obs, global_obs, args)` gets the final observations of one slot that ends now,
                and its slice of `end_args`. Its results are `info["final"]`, and zero for the other slots.
            end_args: Its leaves are `[player, env, ...]`, or else `[env, ...]`; see `Shared`.
            last_obs: The `obs` that came with `state`, unchanged. It changes no result: in a loop's carry it
                saves writing the rows of padding and of the dead again. `rollout` sees to that by itself.
            params: By default `self.params`.
        """
        if on_end is None and end_args is not None:
            raise ValueError("end_args is only of use with on_end")
        action = checked_action(self.env, action, self.num_envs)
        if last_obs is not None:
            self._check_last_obs(last_obs)
        params = self._params(params, state)
        require_own_pool(self.env.unwrap(state.game), params.levels)
        return self._step(on_end, state, action, end_args, last_obs, params)

    def reset_where(
        self, state: BatchState, mask: Any, *, level_ids: Any = None, params: Any = None
    ) -> tuple[BatchState, TimeStep]:
        """Restart the slots in `mask`, a `bool[env]`. Their episodes get no flag, no reward and no score."""
        mask = jnp.asarray(mask)
        params = self._params(params, state)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"mask must be bool[{self.num_envs}], not {mask.dtype}{list(mask.shape)}")
        require_own_pool(self.env.unwrap(state.game), params.levels, restarting=mask)
        return self._reset_where(state, mask, self._checked_ids(level_ids, params), params)

    def sample_action(self, key: jax.Array, timestep: TimeStep) -> PyTree:
        """A random legal action, `[player, env, ...]`. A slot's draw does not depend on the batch size."""
        return self._sample_action(key, timestep.action_mask)

    def levels_in_use(self, state: BatchState) -> jax.Array:
        """`bool[level]`: whether some slot is on that level."""
        if state.num_levels > MAX_TRACKED_LEVELS:
            raise ValueError("An endless generator has no table of levels; read state.game.level instead")
        return jnp.zeros(state.num_levels, bool).at[state.game.level].set(True)

    def render(self, state: BatchState, slot: int = 0, **options: Any) -> np.ndarray:
        """`env.render` of one slot."""
        slot = require_int("slot", slot, 0, self.num_envs - 1)
        return self.env.render(trees.index(state.game, slot), **options)

    def env_axes(self, state: BatchState) -> BatchState:
        """The axis that `devices` split in each leaf of a state, or None where each has a copy."""
        sampler_axis = 0 if self.sampler.per_slot else None
        axes = jax.tree.map(lambda _: 0, state)
        return axes.replace(sampler=jax.tree.map(lambda _: sampler_axis, state.sampler))

    @property
    def _shows_own_obs(self) -> bool:
        return True

    @property
    def _sharding(self) -> SlotSharding:
        return SlotSharding(self.devices)

    @property
    def _chunk(self) -> int:
        on_device = self.num_envs // len(self.devices or [None])
        return self.reset_chunk or chunk_for(on_device, max(4, on_device // 256), one_in=32)

    @property
    def _start_chunk(self) -> int:
        """A start may cost as much as many steps, and in a small batch two slots rarely end at once."""
        if self.reset_chunk or on_accelerator():
            return self._chunk
        return min(self._chunk, math.ceil(self.num_envs / len(self.devices or [None]) / 32))

    def _params(self, params: Any, state: BatchState | None = None) -> Any:
        params = self.params if params is None else params
        if state is not None and state.key.shape[0] != self.num_envs:
            raise ValueError(f"The state has {state.key.shape[0]} slots, and this Batch {self.num_envs}")
        if state is not None and state.num_levels != count_levels(params.levels):
            raise ValueError(
                f"The batch was reset with {state.num_levels} levels, but params has "
                f"{count_levels(params.levels)}. Pass the same params to every call."
            )
        return params

    def _check_last_obs(self, obs: PyTree) -> None:
        def described(tree: PyTree) -> PyTree:
            return jax.tree.map(lambda leaf: f"{leaf.dtype}{list(leaf.shape)}", tree)

        expected = described(specs.abstract(self.env.observation_spec, self.env.num_players, self.num_envs))
        if described(obs) != expected:
            raise ValueError(f"last_obs must be this batch's obs, {expected}, not {described(obs)}")

    def _checked_ids(self, level_ids: Any, params: Any) -> jax.Array | None:
        if level_ids is None:
            return None
        return id_for_each_slot(level_ids, count_levels(params.levels), self.num_envs)

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _reset(self, key: jax.Array, level_ids: jax.Array | None, params: Any) -> tuple[BatchState, TimeStep]:
        num_levels = count_levels(params.levels)
        sampler = trees.strongly_typed(self.sampler.init(num_levels, self.num_envs))
        lengths = jnp.zeros(self.num_envs, jnp.int32)
        slot_keys = keys.derive(keys.one_per_slot(key, self.num_envs), lengths)
        if level_ids is None:
            level_ids, sampler = self._sample_levels(sampler, slot_keys, jnp.ones(self.num_envs, bool))
        state = BatchState(
            game=self._sharding.map(self._begin, (0, 0, None), 0)(slot_keys.next_start, level_ids, params),
            key=slot_keys.next_episode,
            episode_return=jnp.zeros((self.num_envs, self.env.num_players), jnp.float32),
            episode_length=lengths,
            sampler=sampler,
            num_levels=num_levels,
        )
        return self._report(state, state, self._no_feedback(state, params), params)

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _reset_where(
        self, state: BatchState, mask: jax.Array, level_ids: jax.Array | None, params: Any
    ) -> tuple[BatchState, TimeStep]:
        state = self._update_sampler(state, ended=jnp.zeros_like(mask))
        state = self._restart(state, keys.derive(state.key, state.episode_length), mask, level_ids, params)
        feedback = self._no_feedback(state, params)
        if "wrong_pool" in feedback.info:  # the other slots are observed again
            is_wrong = is_wrong_pool(self.env.unwrap(state.game), params.levels)
            feedback = feedback.replace(info={**feedback.info, "wrong_pool": is_wrong})
        return self._report(state, state, feedback, params)

    @jit_with_env(static_argnums=(0, 1))
    @for_own_devices
    def _step(
        self,
        on_end: OnEnd | None,
        state: BatchState,
        action: PyTree,
        end_args: PyTree,
        last_obs: PyTree,
        params: Any,
    ) -> tuple[BatchState, TimeStep]:
        was_running = ~state.game.done.all(axis=1)
        last = None if last_obs is None else Observed(state.game, last_obs)
        # With auto-reset no slot starts a step finished, which saves a pass over the whole state.
        advance = self.env.advance if self.auto_reset else self.env.advance_or_freeze

        @jax.named_scope("advance")
        def play(raw_keys: jax.Array, game: Any, action: PyTree, params: Any) -> Any:
            return jax.vmap(advance, (0, 0, 1, None))(keys.typed(raw_keys), game, action, params)

        slot_keys = keys.derive(state.key, state.episode_length)
        play_on_devices = self._sharding.map(play, (0, 0, 1, None), 0)
        game, feedback = play_on_devices(slot_keys.step, state.game, action, params)
        finished = game.done.all(axis=1)
        ended = finished & was_running
        played = state.replace(
            game=game,
            episode_return=state.episode_return + feedback.reward,
            episode_length=state.episode_length + was_running,
        )
        played = self._update_sampler(played, ended)
        state = self._restart(played, slot_keys, finished, None, params) if self.auto_reset else played
        state, timestep = self._report(played, state, feedback, params, last)
        if on_end is not None:
            final = call_on_end(self.env, self._sharding, self._chunk, on_end, game, ended, end_args, params)
            timestep = timestep.replace(info={**timestep.info, "final": final})
        return state, timestep

    @jit_with_env(static_argnums=0)
    @for_own_devices
    def _sample_action(self, key: jax.Array, action_mask: PyTree) -> PyTree:
        def sample(raw_keys: jax.Array, action_mask: PyTree) -> PyTree:
            return sampling.sample_batch(self.env, keys.typed(raw_keys), action_mask)

        return self._sharding.map(sample, (0, 1), 1)(keys.one_per_slot(key, self.num_envs), action_mask)

    def _begin(self, raw_keys: jax.Array, level_ids: jax.Array, params: Any) -> Any:
        return jax.vmap(self.env.begin, (0, 0, None))(keys.typed(raw_keys), level_ids, params)

    def _update_sampler(self, state: BatchState, ended: jax.Array) -> BatchState:
        returns = state.episode_return.T
        sampler = self.sampler.update(state.sampler, state.game.level, returns, state.episode_length, ended)
        return state.replace(sampler=sampler)

    def _sample_levels(self, sampler: PyTree, slot_keys: keys.SlotKeys, mask: jax.Array) -> Any:
        ids, sampler = self.sampler.sample(sampler, keys.typed(slot_keys.next_level), mask)
        return jnp.broadcast_to(jnp.asarray(ids, jnp.int32), self.num_envs), trees.strongly_typed(sampler)

    @jax.named_scope("auto_reset")
    def _restart(
        self, state: BatchState, slot_keys: keys.SlotKeys, mask: jax.Array, level_ids: Any, params: Any
    ) -> BatchState:
        sampler = state.sampler
        if level_ids is None:
            level_ids, sampler = self._sample_levels(sampler, slot_keys, mask)

        def restart(game: Any, mask: jax.Array, raw_keys: jax.Array, ids: jax.Array, params: Any) -> Any:
            if not (self.env.lazy_start or isinstance(params.levels, LevelGenerator)):
                return trees.select(mask, self._begin(raw_keys, ids, params), game)

            def begin(_: Any, slots: jax.Array) -> Any:
                return self._begin(raw_keys[slots], ids[slots], params)

            # A guess that changes speed and no result, so the code still suits any `max_steps`.
            some_end_on_most_steps = len(mask) >= self.env.max_steps
            return update_slots(mask, begin, game, self._start_chunk, mostly_once=some_end_on_most_steps)

        restart_on_devices = self._sharding.map(restart, (0, 0, 0, 0, None), 0)
        return state.replace(
            game=restart_on_devices(state.game, mask, slot_keys.next_start, level_ids, params),
            key=trees.select(mask, slot_keys.next_episode, state.key),
            episode_return=jnp.where(mask[:, None], 0, state.episode_return),
            episode_length=jnp.where(mask, 0, state.episode_length),
            sampler=sampler,
        )

    def _no_feedback(self, state: BatchState, params: Any) -> Feedback:
        return jax.vmap(partial(no_feedback, self.env), (0, None))(state.game, params)

    def _report(
        self,
        played: BatchState,
        state: BatchState,
        feedback: Feedback,
        params: Any,
        last: Observed | None = None,
    ) -> tuple[BatchState, TimeStep]:
        """The TimeStep: results from `played`, and what to act on from `state`, which has the restarts."""

        @jax.named_scope("observe")
        def look(game: Any, params: Any, last: Observed | None) -> tuple[PyTree, PyTree]:
            if last is None:
                obs = self.env.observe_batch(game, params)
            else:
                obs = self.env.reobserve_batch(game, params, last.game, last.obs)
            return trees.strongly_typed(obs), self.env.action_mask_batch(game, params)

        obs_axes = layout.env_axes_of_spec(self.env.observation_spec)
        last_axes = None if last is None else Observed(0, obs_axes)
        look_on_devices = self._sharding.map(look, (0, None, last_axes), (obs_axes, 1))
        obs, action_mask = look_on_devices(state.game, params, last)
        episode = {
            "episode_return": played.episode_return,
            "episode_length": played.episode_length,
            "level": played.game.level,
        }
        timestep = TimeStep(
            obs=None,
            action_mask=None,
            reward=feedback.reward,
            terminated=jnp.asarray(feedback.terminated),
            truncated=jnp.asarray(feedback.truncated),
            done=played.game.done,
            active=~state.game.done & ~state.game.scripted,
            first=jnp.broadcast_to(state.episode_length[:, None] == 0, state.game.done.shape),
            info={**feedback.info, **episode},
        )
        timestep = self._sharding.constrain(layout.player_first(timestep), layout.env_axis_of_figure)
        state = self._sharding.place(state, self.env_axes(state))
        return state, timestep.replace(obs=obs, action_mask=action_mask)
