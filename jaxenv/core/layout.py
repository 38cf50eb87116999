"""Where the env axis lies. Batched state is env-first; TimeSteps and actions are player-first."""

from typing import Any, TypeVar

import jax

from jaxenv.core.specs import PyTree

T = TypeVar("T")


def flatten_players(tree: T) -> T:
    """`[player, env, ...]` as `[env * player, ...]`, with each game's rows side by side.

    Unlike a plain reshape, this keeps every row on the device that holds its slot.
    """
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, 1).reshape(-1, *leaf.shape[2:]), tree)


def unflatten_players(tree: T, num_players: int) -> T:
    """The inverse of `flatten_players`: `[env * player, ...]` as `[player, env, ...]`."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, num_players, *leaf.shape[1:]).swapaxes(0, 1), tree)


def seen_by(player: int | jax.Array, specs: PyTree, obs: PyTree) -> PyTree:
    """One player's observation, out of an episode's."""
    return jax.tree.map(lambda spec, leaf: leaf if spec.shared else leaf[player], specs, obs)


def env_axes_of_spec(specs: PyTree) -> PyTree:
    """The env axis of each leaf of a batched observation, mask or action."""
    return jax.tree.map(lambda spec: 0 if spec.shared else 1, specs)


def env_axis_of_figure(leaf: Any) -> int:
    """The env axis of a batched reward, flag or `info` leaf, which is per player unless it is a scalar."""
    return min(leaf.ndim - 1, 1)


def player_first(figures: T) -> T:
    """Env-first rewards, flags or `info`, as `vmap` leaves them, in the layout of a TimeStep."""
    return jax.tree.map(lambda leaf: leaf.swapaxes(0, env_axis_of_figure(leaf)), figures)
