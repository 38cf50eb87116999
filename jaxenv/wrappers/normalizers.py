"""Wrappers of a Batch, which keep running statistics over all its slots and episodes."""

import abc
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxenv.core.final import OnEnd, Viewed
from jaxenv.core.inner_actions import checked_action
from jaxenv.core.pool_check import require_own_pool
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import Box, PyTree, Spec
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, require_bool, require_number
from jaxenv.wrappers.batch_wrapper import BatchWrapper, BatchWrapperState
from jaxenv.wrappers.observations import require_unpacked
from jaxenv.wrappers.rewards import map_rewards

_EPSILON = 1e-8


class Moments(struct.PyTreeNode):
    """The running mean and variance of each entry of an array."""

    count: jax.Array
    """`float32[]`. How many arrays have been counted."""

    mean: jax.Array
    """`float32[...]`, in the shape of one of them."""

    variance: jax.Array
    """`float32[...]`, likewise."""

    @classmethod
    def of_nothing(cls, shape: tuple[int, ...]) -> Self:
        """The moments before any array of this shape has been counted."""
        return cls(jnp.float32(0), jnp.zeros(shape, jnp.float32), jnp.ones(shape, jnp.float32))

    def including(self, values: jax.Array, counted: jax.Array) -> Self:
        """With those of `values` that `counted` picks on the leading axes, by Chan's parallel formula."""
        leading_axes = tuple(range(counted.ndim))
        num_added = counted.sum(dtype=jnp.float32)
        counted = jnp.expand_dims(counted, tuple(range(counted.ndim, values.ndim)))

        def average(values: jax.Array) -> jax.Array:
            return jnp.where(counted, values, 0).sum(leading_axes) / jnp.maximum(num_added, 1)

        values = values.astype(jnp.float32)
        mean = average(values)
        share = num_added / jnp.maximum(self.count + num_added, 1)
        shift = mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * average((values - mean) ** 2)
        return type(self)(self.count + num_added, self.mean + share * shift, variance)


def no_moments(observation_spec: PyTree) -> PyTree:
    """Blank Moments for each Box of an observation, and None for its other leaves."""
    return jax.tree.map(
        lambda spec: Moments.of_nothing(spec.shape) if isinstance(spec, Box) else None, observation_spec
    )


def normalized(observation_spec: PyTree, moments: PyTree, obs: PyTree, clip: float) -> PyTree:
    """`obs`, with any leading axes, in standard deviations from the mean and within `clip`."""

    def of_leaf(_: Spec, moments: Moments | None, leaf: jax.Array) -> jax.Array:
        if moments is None:
            return leaf
        scores = (leaf.astype(jnp.float32) - moments.mean) / jnp.sqrt(moments.variance + _EPSILON)
        return jnp.clip(scores, -clip, clip)

    return jax.tree.map(of_leaf, observation_spec, moments, obs)


class NormalizerState(BatchWrapperState):
    """The state of a normaliser."""

    moments: PyTree
    """Moments, for each Box of the observation or for the returns. Replace them to go on from others."""

    returns: jax.Array | None = None
    """`float32[player, env]`. NormalizeReward's discounted sums."""


@dataclass(frozen=True)
class Normalizer(BatchWrapper):
    """Has the methods of a Batch. Only active rows count towards its statistics."""

    _: KW_ONLY

    clip: float = 10.0
    """The largest size of a result."""

    frozen: bool = False
    """Whether the statistics stay as they are, as they should in an evaluation."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("clip", self.clip, 0)
        require_bool("frozen", self.frozen)

    def reset(
        self, key: jax.Array, *, moments: PyTree = None, **options: Any
    ) -> tuple[NormalizerState, TimeStep]:
        """`Batch.reset`. `moments`, such as an earlier `state.moments`, are the statistics to start from."""
        if options.get("on_end") is not None:
            options["on_end"] = self._seeing_as_shown(options["on_end"])
        inner, ts = self.batch.reset(key, **options)
        return self._started(self._blank(inner, ts, moments), ts, jnp.ones(self.num_envs, bool))

    def reset_where(
        self, state: NormalizerState, mask: Any, **options: Any
    ) -> tuple[NormalizerState, TimeStep]:
        """`Batch.reset_where`. The statistics stay."""
        inner, ts = self.batch.reset_where(state.inner, mask, **options)
        return self._started(state.replace(inner=inner), ts, jnp.asarray(mask))

    def step(
        self,
        state: NormalizerState,
        action: PyTree,
        *,
        on_end: OnEnd | None = None,
        end_args: PyTree = None,
        last_obs: PyTree = None,
        params: Any = None,
    ) -> tuple[NormalizerState, TimeStep]:
        """`Batch.step`. A `last_obs` that has been normalised is of no use to the game, and is ignored."""
        action = checked_action(self.env, action, self.num_envs)
        params = self.params if params is None else params
        require_own_pool(self.env.unwrap(state.game), params.levels)
        inputs = {
            "end_args": end_args,
            "last_obs": last_obs if self._shows_own_obs else None,
            "params": params,
        }
        return self._step(on_end, state, action, inputs)

    def _seeing_as_shown(self, on_end: OnEnd) -> OnEnd:
        """`on_end` for the wrapped batch's reset, which reads only the types of its results."""
        return on_end

    @abc.abstractmethod
    def _blank(self, inner: Any, ts: TimeStep, moments: PyTree) -> NormalizerState: ...

    @abc.abstractmethod
    def _started(self, state: NormalizerState, ts: TimeStep, mask: jax.Array) -> Any: ...

    @abc.abstractmethod
    def _step(self, on_end: Any, state: NormalizerState, action: PyTree, inputs: dict[str, Any]) -> Any:
        """`inputs` are the other keywords of the wrapped batch's `step`."""

    def _including(self, moments: Moments, values: jax.Array, counted: jax.Array) -> Moments:
        moments = moments if self.frozen else moments.including(values, counted)
        return SlotSharding(self.devices).constrain(moments, lambda _: None)


@dataclass(frozen=True)
class NormalizeObservation(Normalizer):
    """Every Box as float32 with zero mean and unit variance, entry by entry, within `clip`.

    A step uses the statistics from before it, so a final observation is treated as the others are.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        require_unpacked(self.env, self)

    @property
    def observation_spec(self) -> PyTree:
        def shown(spec: Spec) -> Spec:
            if not isinstance(spec, Box):
                return spec
            return Box(-self.clip, self.clip, spec.shape, shared=spec.shared)

        return jax.tree.map(shown, self.batch.observation_spec)

    def normalize(self, moments: PyTree, obs: PyTree) -> PyTree:
        """`obs`, with any leading axes, as it is shown under those `moments`."""
        return normalized(self.batch.observation_spec, moments, obs, self.clip)

    @property
    def _shows_own_obs(self) -> bool:
        return False

    def _seeing_as_shown(self, on_end: OnEnd) -> OnEnd:
        return Viewed.of(partial(self.normalize, no_moments(self.batch.observation_spec)), on_end)

    def _blank(self, inner: Any, ts: TimeStep, moments: PyTree) -> NormalizerState:
        return NormalizerState(inner, no_moments(self.batch.observation_spec) if moments is None else moments)

    @jit_with_env(static_argnums=0)
    def _started(self, state: NormalizerState, ts: TimeStep, mask: jax.Array) -> Any:
        moments = self._after(state.moments, ts.obs, ts.active & mask)
        return state.replace(moments=moments), ts.replace(obs=self.normalize(moments, ts.obs))

    @jit_with_env(static_argnums=(0, 1))
    def _step(self, on_end: Any, state: NormalizerState, action: PyTree, inputs: dict[str, Any]) -> Any:
        view = partial(self.normalize, state.moments)
        on_end = on_end and Viewed.of(view, on_end)
        inner, ts = self.batch.step(state.inner, action, on_end=on_end, **inputs)
        moments = self._after(state.moments, ts.obs, ts.active)
        return NormalizerState(inner, moments), ts.replace(obs=view(ts.obs))

    def _after(self, moments: PyTree, obs: PyTree, counted: jax.Array) -> PyTree:
        def after(spec: Spec, moments: Moments | None, leaf: jax.Array) -> Moments | None:
            if moments is None:
                return None
            return self._including(moments, leaf, counted.any(axis=0) if spec.shared else counted)

        return jax.tree.map(after, self.batch.observation_spec, moments, obs)


@dataclass(frozen=True)
class NormalizeReward(Normalizer):
    """Rewards over the standard deviation of their discounted sums, within `clip`.

    `info["episode_return"]` stays in the game's units.
    """

    discount: float = 0.99
    """For each tick."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("discount", self.discount, 0, 1)

    def _blank(self, inner: Any, ts: TimeStep, moments: PyTree) -> NormalizerState:
        return NormalizerState(inner, Moments.of_nothing(()) if moments is None else moments, ts.reward)

    @jit_with_env(static_argnums=0)
    def _started(self, state: NormalizerState, ts: TimeStep, mask: jax.Array) -> Any:
        assert state.returns is not None
        moments = self._including(state.moments, state.returns, jnp.zeros_like(ts.active))
        return NormalizerState(state.inner, moments, jnp.where(mask, 0, state.returns)), ts

    @jit_with_env(static_argnums=(0, 1))
    def _step(self, on_end: Any, state: NormalizerState, action: PyTree, inputs: dict[str, Any]) -> Any:
        assert state.returns is not None
        was_active = (~state.game.done & ~state.game.scripted).T
        inner, ts = self.batch.step(state.inner, action, on_end=on_end, **inputs)
        returns = state.returns * jnp.float32(self.discount) ** ts.info.get("ticks", 1) + ts.reward
        moments = self._including(state.moments, returns, was_active)
        scale = jnp.sqrt(moments.variance + _EPSILON)
        ts = map_rewards(lambda reward: jnp.clip(reward / scale, -self.clip, self.clip), ts)
        return NormalizerState(inner, moments, jnp.where(ts.done, 0, returns)), ts
