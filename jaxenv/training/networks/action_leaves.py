"""Between one leaf of a player's action, and the choices that a distribution draws for it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.specs import Categorical, Spec
from jaxenv.training.networks.contract import ForUnits, Normal
from jaxenv.training.networks.distributions import DiagonalNormal, MaskedCategorical


class Units(NamedTuple):
    """The units that get an order on this step. An action without a grid is one unit."""

    cells: jax.Array  # int32[unit]; places in the flattened grid
    mask: jax.Array  # bool[unit, column]; all false in a spare row
    deferred: jax.Array  # int32[]; units that had a choice, and no row


@dataclass(frozen=True)
class DiscreteLeaf:
    """Its choices are `int32[unit, component]`."""

    spec: Categorical
    max_units: int | None = None

    @property
    def is_sparse(self) -> bool:
        """Whether a step has fewer rows than the grid has cells."""
        return self.max_units is not None and self.max_units < math.prod(self.spec.grid)

    def has_choice(self, mask: jax.Array) -> jax.Array:
        """`bool[cell]`: where the mask allows more than the no-op."""
        sizes = self.spec.sizes
        if self.spec.reads is not None and not self.spec.reads[self._noop[:, 0], 1:].any():
            sizes = sizes[:1]  # the no-op has no arguments, so a packed mask need not be expanded further
        is_noop = np.concatenate(
            [np.arange(size) == self._noop[:, [part]] for part, size in enumerate(sizes)], axis=1
        )
        return (mask.reshape(len(is_noop), -1)[:, : sum(sizes)] & ~is_noop).any(axis=1)

    def select_units(self, key: jax.Array, mask: jax.Array, waiting: jax.Array | None = None) -> Units:
        """Up to `max_units` of the cells that are `waiting`, which by default are all that have a choice."""
        mask = mask.reshape(-1, sum(self.spec.sizes))
        cells = jnp.arange(len(mask), dtype=jnp.int32)
        if not self.is_sparse:
            return Units(cells, mask, jnp.int32(0))
        waiting = self.has_choice(mask) if waiting is None else waiting
        # From a random cell onward, so that no unit is always left out.
        start = jax.random.uniform(key, (), jnp.float32) * len(mask)
        priority = jnp.where(waiting, 1 + jnp.where(cells < start, cells + len(mask), cells), 0)
        priority, cells = jax.lax.top_k(priority.astype(jnp.float32), self.max_units or 0)
        is_unit = priority > 0
        deferred = waiting.sum(dtype=jnp.int32) - is_unit.sum(dtype=jnp.int32)
        return Units(cells, mask[cells] & is_unit[:, None], deferred)

    def distribution(self, output: jax.Array | ForUnits, units: Units) -> MaskedCategorical:
        """From what the network gave for this leaf."""
        if isinstance(output, ForUnits):
            logits = output.logits
        else:
            logits = self._of_units(output.reshape(-1, output.shape[-1]), units)
        return MaskedCategorical(logits, units.mask, self.spec.sizes, self.spec.reads)

    def to_action(self, units: Units, choice: jax.Array, others: jax.Array | None = None) -> jax.Array:
        """The action in which the other cells do as in `others`, or else the no-op."""
        if self.is_sparse:
            others = jnp.asarray(self._noop) if others is None else others.reshape(self._noop.shape)
            cells = jnp.where(units.mask.any(axis=1), units.cells, len(others))  # a spare row is dropped
            choice = others.at[cells].set(choice, mode="drop")
        return choice.reshape(self.spec.shape)

    def to_choice(self, units: Units, action: jax.Array) -> jax.Array:
        """The inverse of `to_action`."""
        return self._of_units(action.reshape(self._noop.shape).astype(jnp.int32), units)

    def _of_units(self, of_cells: jax.Array, units: Units) -> jax.Array:
        # No cell is selected twice, so the gradient needs no atomic sums.
        return of_cells.at[units.cells].get(unique_indices=True) if self.is_sparse else of_cells

    @property
    def _noop(self) -> np.ndarray:
        """`int32[cell, component]`."""
        return np.broadcast_to(self.spec.noop, self.spec.shape).reshape(-1, len(self.spec.sizes))


@dataclass(frozen=True)
class ContinuousLeaf:
    """Its choices are `float32[entry]`, in which -1 and 1 are the bounds where those are finite.

    A choice is scored as it was drawn, and clipped only on its way to the game.
    """

    spec: Spec

    is_sparse = False

    def select_units(self, key: jax.Array, mask: None, waiting: None = None) -> None:
        """It has none."""

    def distribution(self, output: Normal, units: None) -> DiagonalNormal:
        """From what the network gave for this leaf."""
        mean, log_std = (jnp.broadcast_to(each, self.spec.shape).astype(jnp.float32) for each in output)
        return DiagonalNormal(mean.ravel(), log_std.ravel())

    def to_action(self, units: None, choice: jax.Array) -> jax.Array:
        """Within the bounds, and rounded if the action is of integers."""
        middle, half_range = self._middle_and_half_range
        action = jnp.clip(
            choice.reshape(self.spec.shape) * half_range + middle, self.spec.low, self.spec.high
        )
        is_whole = not jnp.issubdtype(self.spec.dtype, jnp.floating)
        return (jnp.round(action) if is_whole else action).astype(self.spec.dtype)

    def to_choice(self, units: None, action: jax.Array) -> jax.Array:
        """The inverse of `to_action`."""
        middle, half_range = self._middle_and_half_range
        return ((action - middle) / np.where(half_range > 0, half_range, 1)).astype(jnp.float32).ravel()

    @property
    def _middle_and_half_range(self) -> tuple[np.ndarray, np.ndarray]:
        is_bounded = np.isfinite(self.spec.low) & np.isfinite(self.spec.high)
        # Halved first, so that wide bounds do not overflow.
        half_low = np.where(is_bounded, self.spec.low, -1) / 2
        half_high = np.where(is_bounded, self.spec.high, 1) / 2
        return half_low + half_high, half_high - half_low


ActionLeaf: TypeAlias = DiscreteLeaf | ContinuousLeaf


def action_leaf(spec: Spec, max_units: int | None = None) -> ActionLeaf:
    """The kind that suits a spec."""
    return DiscreteLeaf(spec, max_units) if isinstance(spec, Categorical) else ContinuousLeaf(spec)
