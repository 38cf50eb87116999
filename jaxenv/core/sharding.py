"""Running per-slot work on several devices."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxenv.core.specs import PyTree

T = TypeVar("T")

AXIS = "env"
"""The name of the mesh's one axis."""


def _partition(env_axis: int | None) -> PartitionSpec:
    return PartitionSpec() if env_axis is None else PartitionSpec(*[None] * env_axis, AXIS)


def _partitions(env_axes: PyTree) -> PyTree:
    return jax.tree.map(_partition, env_axes, is_leaf=lambda axis: axis is None)


def devices_for(num_envs: int, all_hosts: bool = False) -> list[jax.Device] | None:
    """As many of the default backend's devices as divide the slots evenly, or None if that is one.

    Args:
        num_envs: The number of slots.
        all_hosts: Whether to take every device of every process, in a run that has several.
    """
    if all_hosts and jax.process_count() > 1:
        return jax.devices()  # no host may be left out
    devices = jax.local_devices()
    count = max(count for count in range(1, len(devices) + 1) if num_envs % count == 0)
    return devices[:count] if count > 1 else None


@dataclass(frozen=True)
class SlotSharding:
    """An even split of slots over `devices`. With none, JAX's own placement is left alone."""

    devices: Sequence[jax.Device] | None
    """Each takes an equal run of consecutive slots, in this order."""

    @property
    def mesh(self) -> Mesh:
        """The devices along one axis, which is named `AXIS`."""
        return Mesh(np.array(self.devices), (AXIS,))

    def map(self, function: Callable[..., T], in_axes: PyTree, out_axes: PyTree) -> Callable[..., T]:
        """`function` run by each device on its own slots. Axes are given as to `vmap`."""
        if self.devices is None:
            return function
        specs = {"in_specs": _partitions(in_axes), "out_specs": _partitions(out_axes)}
        # Unchecked, so that a game's own loops need not say which of their values differ between devices.
        return jax.shard_map(function, mesh=self.mesh, check_vma=False, **specs)

    def total(self, tree: T) -> T:
        """Inside `map`, the sum over the devices."""
        return tree if self.devices is None else jax.lax.psum(tree, AXIS)

    def slot_numbers(self, slots_on_device: int) -> jax.Array:
        """Within `map`, `int32[slot]`: the places of this device's slots in the whole batch."""
        device = 0 if self.devices is None else jax.lax.axis_index(AXIS)
        return device * slots_on_device + jax.numpy.arange(slots_on_device, dtype=np.int32)

    def placement(self, env_axis: int | None) -> NamedSharding:
        """That of an array whose slots lie along `env_axis`. With None, every device has all of it."""
        return NamedSharding(self.mesh, _partition(env_axis))

    def constrain(self, tree: T, axis_of: Callable[[Any], int | None]) -> T:
        """Pin the placement of results, so that what `reset` returns is placed as `step` places it.

        Args:
            tree: The results.
            axis_of: From a leaf to its env axis, or to None if it has none.
        """
        if self.devices is None:
            return tree
        shardings = jax.tree.map(lambda leaf: self.placement(axis_of(leaf)), tree)
        return jax.lax.with_sharding_constraint(tree, shardings)

    def placements(self, env_axes: PyTree, tree: PyTree) -> PyTree:
        """Where each leaf of `tree` belongs. `env_axes` is a prefix of it, as `vmap` takes one."""
        return jax.tree.map(
            lambda axis, part: jax.tree.map(lambda _: self.placement(axis), part),
            env_axes,
            tree,
            is_leaf=lambda axis: axis is None,
        )

    def place(self, tree: T, env_axes: PyTree) -> T:
        """As `constrain`, with the axes as a prefix of `tree`."""
        if self.devices is None:
            return tree
        return jax.lax.with_sharding_constraint(tree, self.placements(env_axes, tree))

    def replicate(self, tree: T) -> T:
        """`tree` with a whole copy on every device."""
        if self.devices is None:
            return tree
        return jax.device_put(tree, self.placement(None))
