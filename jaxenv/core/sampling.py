"""Random legal actions, by the general method or by a game's own faster one.

A game offers its own as the method `sample_actions(keys, action_mask)`, which does what `sample_batch` does.
`env` is always an Environment.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core import actions
from jaxenv.core.specs import PyTree
from jaxenv.kit import jit_with_env, trees


def sample(env: Any, key: jax.Array, action_mask: PyTree) -> PyTree:
    """An action for every player of one episode, uniform over what the mask allows."""
    if _own_sampler(env) is None:
        return actions.sample_masked(key, env.action_spec, env.expand_mask(action_mask), env.num_players)
    with_env_axis = trees.index(action_mask, (slice(None), None))
    return trees.index(sample_batch(env, key[None], with_env_axis), (slice(None), 0))


sample_compiled = jit_with_env(static_argnums=0)(sample)


def sample_batch(env: Any, keys: jax.Array, action_mask: PyTree) -> PyTree:
    """`sample` with one key for each env, from and to `[player, env, ...]`."""
    own_sampler = _own_sampler(env)
    if own_sampler is not None:
        return own_sampler(keys, action_mask)
    return jax.vmap(lambda key, mask: sample(env, key, mask), in_axes=(0, 1), out_axes=1)(keys, action_mask)


def sample_for_one(env: Any, key: jax.Array, action_mask: PyTree) -> PyTree:
    """`sample` from and to one player's row."""
    if _own_sampler(env) is None:
        rows = env.expand_mask(trees.index(action_mask, None))
        return trees.index(actions.sample_masked(key, env.action_spec, rows, 1), 0)
    rows = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (env.num_players, *leaf.shape)), action_mask)
    return trees.index(sample(env, key, rows), 0)


def _own_sampler(env: Any) -> Callable[[jax.Array, PyTree], PyTree] | None:
    """The game's, unless a wrapper has changed the form of the actions or masks."""
    game = env.unwrapped
    own = getattr(game, "sample_actions", None)
    if own is None or env is game:
        return own
    return (
        own if (env.action_spec, env.action_mask_spec) == (game.action_spec, game.action_mask_spec) else None
    )
