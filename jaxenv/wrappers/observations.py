"""Wrappers that change each observation by itself. An image is a Box of `[..., height, width, channel]`."""

import abc
import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import layout, specs
from jaxenv.core.environment import Environment
from jaxenv.core.overrides import require_packing_stated
from jaxenv.core.specs import Box, Categorical, PyTree, Spec
from jaxenv.kit import (
    GRAY_WEIGHTS,
    nearest_pixels,
    require_bool,
    require_choice,
    require_int,
    require_number,
    set_options,
)
from jaxenv.wrappers.base import Wrapper

_LONGEST_SIDE = 2**14  # pixels


def require_unpacked(env: Environment, user: object) -> None:
    """Raise if `env` packs its observation, on which the arithmetic of `user` would give nonsense."""
    require_packing_stated(env)
    if specs.is_packed(env.observation_spec):
        raise ValueError(
            f"{type(user).__name__} cannot change a packed observation; wrap the game in Expand first"
        )


@dataclass(frozen=True)
class ObservationWrapper(Wrapper):
    """A subclass gives `observation_spec` and `convert`. The global observation stays the game's."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_unpacked(self.env, self)

    @abc.abstractmethod
    def convert(self, obs: PyTree) -> PyTree:
        """This wrapper's observation from the wrapped one. Both are one episode's, `[player, ...]`."""

    def observe(self, state: Any, params: Any = None) -> PyTree:
        return self.convert(super().observe(state, params))

    def observe_batch(self, states: Any, params: Any) -> PyTree:
        in_axes = layout.env_axes_of_spec(self.env.observation_spec)
        out_axes = layout.env_axes_of_spec(self.observation_spec)
        obs = self.env.observe_batch(states, params)
        return jax.vmap(self.convert, (in_axes,), out_axes)(obs)

    @property
    def mirror(self) -> None:
        return None

    def expand_observation(self, obs: PyTree) -> PyTree:
        return obs


@dataclass(frozen=True)
class Expand(ObservationWrapper):
    """The game's `expand_observation`: a packed observation as a network's input. Floats have no bounds."""

    def __post_init__(self) -> None:
        Wrapper.__post_init__(self)
        require_packing_stated(self.env)

    @cached_property
    def observation_spec(self) -> PyTree:
        packed = self.env.observation_spec
        if not specs.is_packed(packed):
            return packed

        def expanded(num_players: int) -> PyTree:
            with jax.enable_x64(False):
                return jax.eval_shape(self.convert, specs.abstract(packed, num_players))

        def spec_of(leaf: jax.ShapeDtypeStruct, with_one_more: jax.ShapeDtypeStruct) -> Box:
            # What is shared has no player axis, so its shape does not follow the number of players.
            shared = leaf.shape == with_one_more.shape
            shape = leaf.shape if shared else leaf.shape[1:]
            if jnp.issubdtype(leaf.dtype, jnp.floating):
                return Box(-np.inf, np.inf, shape, leaf.dtype, shared=shared)
            limits = jnp.iinfo(leaf.dtype)
            return Box(limits.min, limits.max, shape, leaf.dtype, shared=shared)

        return jax.tree.map(spec_of, expanded(self.num_players), expanded(self.num_players + 1))

    def convert(self, obs: PyTree) -> PyTree:
        return self.env.expand_observation(obs)


@dataclass(frozen=True)
class _LeafWrapper(ObservationWrapper):
    """Changes the leaves that it has a use for, and passes the others on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not any(map(self._changes, jax.tree.leaves(self.env.observation_spec))):
            raise ValueError(f"{type(self).__name__} has nothing to change in {self.env.observation_spec}")

    def _changes(self, spec: Spec) -> bool:
        return isinstance(spec, Box)

    @abc.abstractmethod
    def _spec(self, spec: Spec) -> Spec:
        """The spec of a leaf that is changed."""

    @abc.abstractmethod
    def _leaf(self, spec: Spec, leaf: jax.Array) -> jax.Array:
        """A leaf's new value. `spec` is its old one."""

    @property
    def observation_spec(self) -> PyTree:
        return jax.tree.map(
            lambda spec: self._spec(spec) if self._changes(spec) else spec, self.env.observation_spec
        )

    def convert(self, obs: PyTree) -> PyTree:
        return jax.tree.map(
            lambda spec, leaf: self._leaf(spec, leaf) if self._changes(spec) else leaf,
            self.env.observation_spec,
            obs,
        )


@dataclass(frozen=True)
class Grayscale(_LeafWrapper):
    """RGB images as one channel: their luminance, or with `channel` just that one."""

    channel: int | None = None
    """0, 1 or 2 for red, green or blue alone, or None for the luminance."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("channel", self.channel, (None, 0, 1, 2))

    def _changes(self, spec: Spec) -> bool:
        return _is_image(spec) and spec.shape[-1] == 3

    def _spec(self, spec: Spec) -> Spec:
        return _reshaped(spec, (*spec.shape[:-1], 1))

    def _leaf(self, spec: Spec, leaf: jax.Array) -> jax.Array:
        if self.channel is not None:
            return leaf[..., self.channel, None]
        luminance = sum(leaf[..., index, None] * weight for index, weight in enumerate(GRAY_WEIGHTS))
        return _back_to(spec, luminance)


@dataclass(frozen=True)
class Resize(_LeafWrapper):
    """Images at another height and width."""

    height: int
    """In pixels."""

    width: int
    """In pixels."""

    method: str = "nearest"
    """"nearest" or "linear". The latter also averages when it shrinks."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("method", self.method, ("nearest", "linear"))
        set_options(self, height=require_int("height", self.height, 1, _LONGEST_SIDE))
        set_options(self, width=require_int("width", self.width, 1, _LONGEST_SIDE))

    def _changes(self, spec: Spec) -> bool:
        return _is_image(spec)

    def _spec(self, spec: Spec) -> Spec:
        return _reshaped(spec, (*spec.shape[:-3], self.height, self.width, spec.shape[-1]))

    def _leaf(self, spec: Spec, leaf: jax.Array) -> jax.Array:
        height, width, channels = spec.shape[-3:]
        if self.method == "nearest":
            rows, columns = nearest_pixels(height, self.height), nearest_pixels(width, self.width)
            return leaf[..., rows, :, :][..., columns, :]
        shape = (*leaf.shape[:-3], self.height, self.width, channels)
        return _back_to(spec, jax.image.resize(leaf.astype(jnp.float32), shape, "linear"))


@dataclass(frozen=True)
class Cast(_LeafWrapper):
    """Every Box in another dtype, which must hold its range. Floats become the nearest integers."""

    dtype: Any
    """An integer or float type of at most 32 bits, or its name."""

    def __post_init__(self) -> None:
        super().__post_init__()
        dtype = np.dtype(self.dtype)
        set_options(self, dtype=dtype)
        is_float = jnp.issubdtype(dtype, jnp.floating)
        is_number = is_float or jnp.issubdtype(dtype, jnp.integer)
        if dtype.itemsize > 4 or not is_number:
            raise ValueError(f"dtype must be an integer or float type of at most 32 bits, not {dtype}")
        limits: Any = (jnp.finfo if is_float else jnp.iinfo)(dtype)
        for spec in filter(self._changes, jax.tree.leaves(self.env.observation_spec)):
            bounds = np.append(spec.low, spec.high).astype(float)
            bounds = bounds[np.isfinite(bounds)] if is_float else bounds
            if np.any((bounds < float(limits.min)) | (bounds > float(limits.max))):
                raise ValueError(f"{dtype} cannot hold the range of {spec}")

    def _spec(self, spec: Spec) -> Spec:
        low, high = (_rounded_for(self.dtype, bound) for bound in (spec.low, spec.high))
        return Box(low, high, spec.shape, self.dtype, shared=spec.shared)

    def _leaf(self, spec: Spec, leaf: jax.Array) -> jax.Array:
        return _rounded_for(self.dtype, leaf)


@dataclass(frozen=True)
class Rescale(_LeafWrapper):
    """Every Box with finite bounds as float32, moved from those to `low` and `high`."""

    low: float = 0.0
    """What each entry's lower bound becomes."""

    high: float = 1.0
    """What its upper bound becomes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        low = require_number("low", self.low)
        require_number("high", self.high, low)

    def _changes(self, spec: Spec) -> bool:
        return isinstance(spec, Box) and bool(np.all(np.isfinite(spec.low) & np.isfinite(spec.high)))

    def _spec(self, spec: Spec) -> Spec:
        return Box(self.low, self.high, spec.shape, shared=spec.shared)

    def _leaf(self, spec: Spec, leaf: jax.Array) -> jax.Array:
        # In halves, because the width of a range may not fit in a float32.
        half_low = spec.low.astype(np.float32) / 2
        half_high = spec.high.astype(np.float32) / 2
        half_width = np.where(half_high > half_low, half_high - half_low, 1)
        share = (leaf.astype(jnp.float32) / 2 - half_low) / half_width
        return jnp.clip(self.low + share * (self.high - self.low), self.low, self.high).astype(jnp.float32)


@dataclass(frozen=True)
class Flatten(ObservationWrapper):
    """All leaves as one vector, in the order of their sorted names, with discrete ones one-hot.

    It keeps the dtype that all leaves share, or else is float32.
    """

    @property
    def observation_spec(self) -> Box:
        def bounds(spec: Spec) -> np.ndarray:
            if isinstance(spec, Categorical):
                return np.tile([[0], [1]], math.prod(spec.mask_shape))
            return np.stack([np.broadcast_to(bound, spec.shape).ravel() for bound in (spec.low, spec.high)])

        leaves = jax.tree.leaves(self.env.observation_spec)
        low, high = np.hstack([bounds(spec) for spec in leaves])
        dtype = leaves[0].dtype if len({spec.dtype for spec in leaves}) == 1 else np.float32
        return Box(_compact(low), _compact(high), low.shape, dtype)

    def convert(self, obs: PyTree) -> jax.Array:
        dtype = self.observation_spec.dtype

        def flat(spec: Spec, leaf: jax.Array) -> jax.Array:
            leaf = jnp.broadcast_to(leaf, (self.num_players, *spec.shape))
            leaf = spec.one_hot(leaf) if isinstance(spec, Categorical) else leaf
            return leaf.reshape(self.num_players, -1).astype(dtype)

        return jnp.hstack(jax.tree.leaves(jax.tree.map(flat, self.env.observation_spec, obs)))


@dataclass(frozen=True)
class AgentIndicator(ObservationWrapper):
    """Tells each player which one it is, or with `by_team` which team, as a one-hot mark.

    A lone Box grows on its last axis. In an image the mark is the highest value, such as 255, so that it
    survives scaling. A dict gains the entry "agent", and anything else goes beside it as "observation".
    """

    _: KW_ONLY
    by_team: bool = False
    """Whether teammates get the same mark."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_bool("by_team", self.by_team)
        spec = self.env.observation_spec
        if isinstance(spec, dict) and "agent" in spec:
            raise ValueError('The observation already has an entry "agent"')

    @property
    def observation_spec(self) -> PyTree:
        spec = self.env.observation_spec
        count = self._marks.shape[1]
        if not isinstance(spec, Box):
            return _beside(spec, Box(0, 1, (count,)))
        shape = spec.shape or (1,)
        low = _extended(spec.low, shape, np.zeros(count, spec.dtype))
        high = _extended(spec.high, shape, np.full(count, self._marks.max(), spec.dtype))
        return Box(_compact(low), _compact(high), (*shape[:-1], shape[-1] + count), spec.dtype)

    def convert(self, obs: PyTree) -> PyTree:
        spec = self.env.observation_spec
        if not isinstance(spec, Box):
            return _beside(obs, jnp.asarray(self._marks))
        obs = jnp.broadcast_to(obs, (self.num_players, *spec.shape))  # a shared one gains a player axis
        obs = obs.reshape(-1, *(spec.shape or (1,)))
        marks = np.expand_dims(self._marks, tuple(range(1, obs.ndim - 1)))
        everywhere = jnp.broadcast_to(marks, (*obs.shape[:-1], marks.shape[-1]))
        return jnp.concatenate([obs, everywhere], axis=-1)

    @property
    def _marks(self) -> np.ndarray:
        """`[player, mark]`; each player's one-hot mark, in the observation's dtype."""
        spec = self.env.observation_spec
        kinds = np.array(self.teams if self.by_team else range(self.num_players))
        marks = kinds[:, None] == np.unique(kinds)
        if not isinstance(spec, Box):
            return marks.astype(np.float32)
        highest = spec.high.max() if _is_image(spec) and 1 < spec.high.max() < np.inf else 1
        return (marks * highest).astype(spec.dtype)


def _is_image(spec: Spec) -> bool:
    return isinstance(spec, Box) and len(spec.shape) >= 3


def _reshaped(spec: Spec, shape: tuple[int, ...]) -> Box:
    return Box(spec.low.min(), spec.high.max(), shape, spec.dtype, shared=spec.shared)


def _rounded_for(dtype: np.dtype, value: Any) -> Any:
    to_whole = jnp.issubdtype(value.dtype, jnp.floating) and not jnp.issubdtype(dtype, jnp.floating)
    return (value.round() if to_whole else value).astype(dtype)


def _back_to(spec: Spec, mixed: Any) -> jax.Array:
    """A weighted mean of an image's values, which rounding may have taken out of its range."""
    return _rounded_for(spec.dtype, jnp.clip(mixed, float(spec.low.min()), float(spec.high.max())))


def _compact(bound: np.ndarray) -> np.ndarray:
    """A bound as a scalar, if it is the same for every entry."""
    return bound.ravel()[0] if np.all(bound == bound.ravel()[0]) else bound


def _extended(bound: np.ndarray, shape: tuple[int, ...], more: np.ndarray) -> np.ndarray:
    """The bound of a Box of this `shape`, with `more` after it on the last axis."""
    bound = np.broadcast_to(bound, (*bound.shape[:-1], shape[-1]))
    return np.concatenate([bound, np.broadcast_to(more, (*bound.shape[:-1], len(more)))], axis=-1)


def _beside(tree: PyTree, mark: Any) -> dict[str, Any]:
    return {**(tree if isinstance(tree, dict) else {"observation": tree}), "agent": mark}
