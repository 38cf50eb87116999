"""Random legal actions, by the general method or by a game's own faster one.

A game offers its own as the method `sample_actions(keys, action_mask)`, which does what `sample_batch` does.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.specs import PyTree
from jaxenv.kit import jit_with_env, trees

if TYPE_CHECKING:
    from jaxenv.core.environment import Environment


def sample(env: "Environment", key: jax.Array, action_mask: PyTree) -> PyTree:
    """An action for every player of one episode, uniform over what the mask allows."""
    if _own_sampler(env) is None:
        return actions.sample_masked(key, env.action_spec, env.expand_mask(action_mask), env.num_players)
    with_env_axis = trees.index(action_mask, np.s_[:, None])
    batch_of_one = sample_batch(env, key[None], with_env_axis)
    return trees.index(batch_of_one, np.s_[:, 0])


sample_compiled = jit_with_env(static_argnums=0)(sample)


def sample_batch(env: "Environment", keys: jax.Array, action_mask: PyTree) -> PyTree:
    """`sample` with one key for each env, from and to `[player, env, ...]`."""
    own_sampler = _own_sampler(env)
    if own_sampler is not None:
        return own_sampler(keys, action_mask)
    return jax.vmap(lambda key, mask: sample(env, key, mask), in_axes=(0, 1), out_axes=1)(keys, action_mask)


def sample_for_one(env: "Environment", key: jax.Array, action_mask: PyTree) -> PyTree:
    """`sample` from and to one player's row."""
    if _own_sampler(env) is None:
        rows = env.expand_mask(trees.index(action_mask, None))
        return trees.index(actions.sample_masked(key, env.action_spec, rows, 1), 0)
    rows = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (env.num_players, *leaf.shape)), action_mask)
    return trees.index(sample(env, key, rows), 0)


def _own_sampler(env: "Environment") -> Callable[[jax.Array, PyTree], PyTree] | None:
    """The game's, unless a wrapper has changed the form of the actions or masks."""
    game = env.unwrapped
    own = getattr(game, "sample_actions", None)
    if own is None or env is game:
        return own
    is_unchanged = env.action_spec == game.action_spec and env.action_mask_spec == game.action_mask_spec
    return own if is_unchanged else None
