"""Shapes, dtypes and ranges of observations and actions.

A spec describes one player's array, without the player and env axes. Several arrays are a dict of specs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

PyTree: TypeAlias = Any
"""An array or a spec, or any nesting of them in dicts, tuples and dataclasses."""


_MOST_SHOWN = 32  # bounds in a spec's repr


@dataclass(frozen=True, eq=False, repr=False)
class Spec:
    """An array whose entries lie from `low` to `high`, both included. Use one of the subclasses."""

    shape: tuple[int, ...]
    """Of one player's array."""

    dtype: np.dtype
    """Of its entries."""

    low: np.ndarray
    """The least value of each entry. It broadcasts to `shape`, as do `high` and `noop`."""

    high: np.ndarray
    """The greatest value of each entry."""

    noop: np.ndarray
    """What an invalid action is replaced by."""

    shared: bool
    """Whether the array is the same for all players, and so is stored without a player axis."""

    packed = False
    """Whether its values are codes, which the game's `expand_observation` turns into amounts."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))
        for name in ("low", "high", "noop"):
            np.broadcast_to(getattr(self, name), self.shape)  # which raises if it does not fit
        if not np.all((self.low <= self.noop) & (self.noop <= self.high)):
            raise ValueError(f"A spec needs low <= noop <= high, not {self.low}, {self.noop}, {self.high}")

    def _identity(self) -> tuple[object, ...]:
        bounds = (tuple(bound.ravel().tolist()) for bound in (self.low, self.high, self.noop))
        return (type(self), self.shape, self.dtype, self.shared, *bounds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Spec) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _range(self) -> str:
        def shown(bound: np.ndarray) -> object:
            return bound.tolist() if bound.size <= _MOST_SHOWN else "[...]"

        return f"low={shown(self.low)}, high={shown(self.high)}"

    def __repr__(self) -> str:
        shared = ", shared=True" if self.shared else ""
        return f"{type(self).__name__}({self._range()}, shape={self.shape}, dtype={self.dtype}{shared})"

    def full_shape(self, num_players: int, *env_axes: int) -> tuple[int, ...]:
        """The shape of this leaf in a TimeStep or an action. For a batch, `env_axes` is its `num_envs`."""
        player_axis = () if self.shared else (num_players,)
        return (*player_axis, *env_axes, *self.shape)

    def in_range(self, value: Any) -> Any:
        """For each entry of `value`, with any leading axes, whether it lies in the range. NaN does not."""
        return (value >= self.low) & (value <= self.high)


class Box(Spec):
    """Any array with bounds. As an action it is continuous, unless its dtype is an integer.

    Args:
        low: The least value, for all entries or for each. It may be infinite.
        high: The greatest value, likewise.
        shape: Of one player's array.
        dtype: Of its entries.
        noop: What an invalid action is replaced by. By default it is the value nearest to 0.
        shared: Whether all players have the same array, which then has no player axis.
        typical: How large the entries usually are, for a network, where the bounds say little about that.
        packed: Whether the values are codes, which the game's `expand_observation` turns into amounts.
    """

    typical: np.ndarray | None = None
    """The usual size of each entry, if it is given. It is positive, and broadcasts to `shape`."""

    def __init__(
        self,
        low: ArrayLike,
        high: ArrayLike,
        shape: Sequence[int] = (),
        dtype: DTypeLike = np.float32,
        *,
        noop: ArrayLike | None = None,
        shared: bool = False,
        typical: ArrayLike | None = None,
        packed: bool = False,
    ) -> None:
        low, high = np.asarray(low, dtype), np.asarray(high, dtype)
        noop = np.clip(0, low, high) if noop is None else noop
        super().__init__(tuple(shape), np.dtype(dtype), low, high, np.asarray(noop, dtype), shared)
        object.__setattr__(self, "packed", packed)
        if typical is not None:
            typical = np.asarray(typical, np.float32)
            if not (np.broadcast_to(typical, self.shape) > 0).all():
                raise ValueError(f"typical must be positive, not {typical}")
            object.__setattr__(self, "typical", typical)

    def _identity(self) -> tuple[object, ...]:
        typical = None if self.typical is None else self.typical.tobytes()
        return (*super()._identity(), self.packed, typical)


class Categorical(Spec):
    """Integer choices that a mask can restrict: the base of Discrete and MultiDiscrete."""

    reads: np.ndarray | None = None
    """`bool[kind, component]`, if it is given; the components that the game reads for each kind of action."""

    def __init__(self, sizes: ArrayLike, shape: tuple[int, ...], noop: ArrayLike, shared: bool) -> None:
        high = np.asarray(sizes, np.int32) - 1
        low = np.zeros((), np.int32)
        super().__init__(shape, np.dtype(np.int32), low, np.asarray(high), np.asarray(noop, np.int32), shared)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of values of each component."""
        return tuple((self.high.ravel() + 1).tolist())

    @property
    def grid(self) -> tuple[int, ...]:
        """The axes over which the components repeat."""
        return self.shape[: len(self.shape) - self.high.ndim]

    @property
    def mask_shape(self) -> tuple[int, ...]:
        """A mask holds the components' columns side by side on its last axis."""
        return (*self.grid, sum(self.sizes))

    def one_hot(self, value: jax.Array) -> jax.Array:
        """A value, with any leading axes, as booleans in the layout of a mask."""
        has_component_axis = self.high.ndim > 0  # unlike a Discrete
        components = value if has_component_axis else value[..., None]
        columns = [components[..., index, None] == np.arange(size) for index, size in enumerate(self.sizes)]
        return jnp.concatenate(columns, axis=-1)


class Discrete(Categorical):
    """An integer from 0 to `n - 1`, or an array of them.

    Args:
        n: The number of values.
        shape: Of one player's array.
        noop: What an invalid action is replaced by.
        shared: Whether all players have the same array, which then has no player axis.
        names: An IntEnum that names the values.
    """

    names: type[IntEnum] | None = None
    """The names of the values, if they are given."""

    def __init__(
        self,
        n: int,
        shape: Sequence[int] = (),
        *,
        noop: int = 0,
        shared: bool = False,
        names: type[IntEnum] | None = None,
    ) -> None:
        super().__init__(n, tuple(shape), noop, shared)
        object.__setattr__(self, "names", names)

    @property
    def n(self) -> int:
        """The number of values."""
        return self.sizes[0]

    def _range(self) -> str:
        return f"n={self.n}"


class MultiDiscrete(Categorical):
    """One integer for each of `sizes` on the last axis, repeated over `grid`.

    Args:
        sizes: The number of values of each component.
        grid: The axes over which the components repeat, such as a board's height and width.
        noop: What an invalid action is replaced by, for all components or for each.
        shared: Whether all players have the same array, which then has no player axis.
        reads: `bool[kind, component]`, where the first component is a kind of action and the others are its
            arguments. It says which of them the game reads, so that a learner can leave the rest out of its
            log-probability.
    """

    def __init__(
        self,
        sizes: Sequence[int],
        grid: Sequence[int] = (),
        *,
        noop: ArrayLike = 0,
        shared: bool = False,
        reads: ArrayLike | None = None,
    ) -> None:
        super().__init__(sizes, (*grid, len(sizes)), noop, shared)
        if reads is not None:
            reads = np.asarray(reads, bool)
            if reads.shape != (sizes[0], len(sizes)) or not reads[:, 0].all():
                raise ValueError(f"reads must be bool[{sizes[0]}, {len(sizes)}], with a true first column")
            object.__setattr__(self, "reads", reads)

    def _identity(self) -> tuple[object, ...]:
        return (*super()._identity(), None if self.reads is None else self.reads.tobytes())

    def _range(self) -> str:
        return f"sizes={self.sizes}"


def is_packed(observation_spec: PyTree) -> bool:
    """Whether a network needs such an observation expanded first."""
    return any(spec.packed for spec in jax.tree.leaves(observation_spec))


def mask_spec_of(action_spec: PyTree) -> PyTree:
    """The spec of the unpacked action mask. A continuous action has None."""

    def mask(spec: Spec) -> Box | None:
        return Box(False, True, spec.mask_shape, bool) if isinstance(spec, Categorical) else None

    return jax.tree.map(mask, action_spec)


def abstract(specs: PyTree, num_players: int, *env_axes: int) -> PyTree:
    """Shapes and dtypes with the player and env axes, for `jax.eval_shape` and `jax.jit(...).lower`."""
    return jax.tree.map(
        lambda spec: jax.ShapeDtypeStruct(spec.full_shape(num_players, *env_axes), spec.dtype), specs
    )
