"""Checking, cleaning and sampling actions, for any action spec."""

from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import KeyPath
from jax.typing import DTypeLike

from jaxenv.core.specs import Categorical, PyTree, Spec
from jaxenv.kit import is_traced, materialize_on_cpu
from jaxenv.kit.trees import select

_FEW_PARTS = 4  # of an action


def checked_action(specs: PyTree, action: PyTree, num_players: int, *env_axes: int) -> PyTree:
    """The action as arrays. A wrong structure, shape or kind of dtype raises, also while tracing.

    Args:
        specs: The action spec.
        action: What the caller gave: arrays or nested lists, as `[player, *env_axes, ...]`.
        num_players: The length of the player axis.
        env_axes: The number of slots, for a batch's action.
    """
    axes = "[player, env, ...]" if env_axes else "[player, ...]"

    def check(path: KeyPath, spec: Spec, value: Any) -> Any:
        name = f"action{jax.tree_util.keystr(path)}"
        if not isinstance(value, jax.Array):
            value = jnp.asarray(value) if is_traced(value) else np.asarray(value)
        expected = spec.full_shape(num_players, *env_axes)
        if value.shape != expected:
            raise ValueError(f"{name} must have shape {expected}, which is {axes}, not {value.shape}")
        kind = jnp.floating if jnp.issubdtype(spec.dtype, jnp.floating) else jnp.integer
        if not jnp.issubdtype(value.dtype, kind):
            raise TypeError(f"{name} must have {kind.__name__} dtype such as {spec.dtype}, not {value.dtype}")
        # On the way to a device JAX would wrap a 64-bit integer round, perhaps into the valid range.
        wide = isinstance(value, np.ndarray) and value.dtype.itemsize > 4
        return narrowed(value, spec.dtype) if wide else value

    try:
        jax.tree.map(lambda *_: None, specs, action)
    except (ValueError, TypeError) as error:
        raise ValueError(f"The action must have the structure of action_spec, {specs}: {error}") from None
    return jax.tree_util.tree_map_with_path(check, specs, action)


def narrowed(value: Any, dtype: DTypeLike) -> Any:
    """`value`, a NumPy or a JAX array, as `dtype`. Finite entries that do not fit are held at its limits."""
    if np.can_cast(value.dtype, dtype):
        return value.astype(dtype)
    xp = np if isinstance(value, np.ndarray) else jnp
    limits: Any = jnp.finfo if jnp.issubdtype(dtype, jnp.floating) else jnp.iinfo
    source, target = limits(value.dtype), limits(dtype)
    low = value.dtype.type(max(source.min, target.min))
    high = value.dtype.type(min(source.max, target.max))
    return xp.where(xp.isfinite(value), xp.clip(value, low, high), value).astype(dtype)


def noop_action(specs: PyTree, num_players: int, *env_axes: int) -> PyTree:
    """The action of these `specs` in which every player does nothing, as `[player, *env_axes, ...]`."""
    return jax.tree.map(
        lambda spec: jnp.broadcast_to(spec.noop, spec.full_shape(num_players, *env_axes)), specs
    )


def sanitize(specs: PyTree, action: PyTree, ignored: jax.Array) -> tuple[PyTree, jax.Array]:
    """One episode's action, made safe for the rules. A continuous one is clipped to its bounds.

    Args:
        specs: The action spec.
        action: Its leaves are `[player, ...]`.
        ignored: `bool[player]`; who plays the no-op whatever its action is.

    Returns:
        action: One that is in range.
        invalid: `bool[player]`; whose action was out of range or not finite, and became the no-op.
    """
    num_players = len(ignored)

    def valid(spec: Spec, value: jax.Array) -> jax.Array:
        continuous = jnp.issubdtype(spec.dtype, jnp.floating)
        entries = jnp.isfinite(value) if continuous else spec.in_range(value)
        return entries.reshape(num_players, -1).all(axis=1)

    action = jax.tree.map(lambda spec, value: narrowed(value, spec.dtype), specs, action)
    valid_parts = jax.tree.leaves(jax.tree.map(valid, specs, action))
    invalid = ~jnp.stack(valid_parts).all(axis=0)
    if len(valid_parts) > _FEW_PARTS:
        invalid = materialize_on_cpu(invalid)  # or every part would check all the others again
    clipped = jax.tree.map(lambda spec, value: jnp.clip(value, spec.low, spec.high), specs, action)
    return select(invalid | ignored, noop_action(specs, num_players), clipped), invalid


def sample_masked(key: jax.Array, specs: PyTree, masks: PyTree, num_players: int) -> PyTree:
    """One episode's action, with each component uniform over what its mask allows, or 0 if that is nothing.

    Args:
        key: A random key.
        specs: The action spec.
        masks: Unpacked, with leaves `bool[player, ..., value]`, or None for a Box.
        num_players: The length of the player axis.
    """

    def sample(spec: Spec, key: jax.Array, mask: jax.Array | None) -> jax.Array:
        shape = spec.full_shape(num_players)
        if isinstance(spec, Categorical):
            assert mask is not None
            draws = jax.random.uniform(key, (num_players, *spec.grid, len(spec.sizes)), jnp.float32)
            # Or the compiler spends seconds on working out the counts of a constant mask, slot by slot.
            return choose_allowed(draws, jax.lax.optimization_barrier(mask), spec.sizes).reshape(shape)
        if not jnp.issubdtype(spec.dtype, jnp.floating):
            return jax.random.randint(key, shape, spec.low, spec.high.astype(int) + 1, spec.dtype)
        # Where a bound is missing, the draws cover a range of width 2, which is -1 to 1 if that is allowed.
        low = np.where(np.isfinite(spec.low), spec.low, np.minimum(spec.high, 1) - 2)
        high = np.where(np.isfinite(spec.high), spec.high, low + 2)
        return jax.random.uniform(key, shape, spec.dtype, low.astype(spec.dtype), high.astype(spec.dtype))

    leaves, structure = jax.tree.flatten(specs)
    keys = jax.tree.unflatten(structure, jax.random.split(key, len(leaves)))
    return jax.tree.map(sample, specs, keys, masks)


def choose_allowed(draws: jax.Array, mask: jax.Array, sizes: Sequence[int]) -> jax.Array:
    """One allowed value of each component, as `int32[..., component]`.

    Args:
        draws: `float32[..., component]`; uniform from 0 to 1.
        mask: `bool[..., value]`, with the components' columns side by side.
        sizes: The number of values of each component.
    """
    chex.assert_axis_dimension(mask, -1, sum(sizes))
    choices = []
    for index, part in enumerate(split_components(mask, sizes)):
        allowed_so_far = jnp.cumsum(part, axis=-1, dtype=jnp.int32)
        count = allowed_so_far[..., -1]
        rank = jnp.minimum((draws[..., index] * count).astype(jnp.int32), count - 1)
        choices.append(jnp.sum(allowed_so_far <= rank[..., None], axis=-1, dtype=jnp.int32))
    return jnp.stack(choices, axis=-1)


def masked_logits(logits: jax.Array, mask: jax.Array, sizes: Sequence[int] | None = None) -> jax.Array:
    """Logits under which masked values have probability zero.

    A component whose mask is all false becomes a certain 0, so that it adds no log-probability, entropy or
    gradient.

    Args:
        logits: `float[..., value]`.
        mask: `bool[..., value]`, not packed.
        sizes: The widths of the components that lie side by side on the last axis. By default it is one.
    """
    logits, mask = jnp.asarray(logits), jnp.asarray(mask, bool)
    sizes = sizes or logits.shape[-1:]
    if not mask.shape[-1] == logits.shape[-1] == sum(sizes):
        raise ValueError(
            f"The mask has {mask.shape[-1]} columns, the logits {logits.shape[-1]} and the components "
            f"{sum(sizes)}; they must agree. A packed mask needs env.expand_mask first."
        )
    # Finite, because the entropy multiplies it by a probability of zero.
    never = max(float(jnp.finfo(logits.dtype).min) / 2, -1e30)
    stand_ins = jnp.where(with_defaults_open(mask, sizes), 0, never).astype(logits.dtype)
    return jnp.where(mask, logits, stand_ins)


def with_defaults_open(mask: jax.Array, sizes: Sequence[int]) -> jax.Array:
    """`mask`, which is `bool[..., value]`, in which each component that allows nothing allows its value 0."""

    def opened(part: jax.Array) -> jax.Array:
        allows_nothing = ~part.any(axis=-1, keepdims=True)
        is_default = np.arange(part.shape[-1]) == 0
        return part | (allows_nothing & is_default)

    return jnp.concatenate([opened(part) for part in split_components(mask, sizes)], axis=-1)


def opened_masks(specs: PyTree, masks: PyTree) -> PyTree:
    """`with_defaults_open` for each discrete part of an action, as other libraries need."""
    return jax.tree.map(
        lambda spec, mask: with_defaults_open(mask, spec.sizes) if isinstance(spec, Categorical) else None,
        specs,
        masks,
    )


def plain_dicts(action: Any) -> PyTree:
    """Other libraries' spaces sample OrderedDicts, which JAX takes for another structure than a dict."""
    return {name: plain_dicts(part) for name, part in action.items()} if isinstance(action, dict) else action


def split_components(columns: jax.Array, sizes: Sequence[int]) -> list[jax.Array]:
    """Masks or logits, `[..., value]`, as one array for each component, whose widths are `sizes`."""
    return jnp.split(columns, np.cumsum(sizes)[:-1], axis=-1)
