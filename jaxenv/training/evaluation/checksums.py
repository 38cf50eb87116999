"""Checksums that tell games apart by what happened in them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters.partial_eval import dce_jaxpr

from jaxenv.core import specs
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree

_GOLDEN_RATIO = np.uint32(0x9E3779B9)  # times 2**32; its multiples spread evenly over the words


def checksum(tree: PyTree, previous: Any = 0) -> jax.Array:
    """`uint32[]`: a hash of the leaves' values and places, chained onto a `previous` one. It skips keys."""
    total, offset = _mixed(jnp.asarray(previous, jnp.uint32)), 1
    for leaf in map(jnp.asarray, jax.tree.leaves(tree)):
        if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            continue
        words = _as_words(leaf)
        places = jnp.arange(offset, offset + words.size, dtype=jnp.uint32)
        # A sum of integers is the same in any order, and so on any device.
        total += _mixed(words + places * _GOLDEN_RATIO).sum(dtype=jnp.uint32)
        offset += words.size
    return total


def results_in(info: dict[str, Any]) -> dict[str, Any]:
    """The entries of `info` that evaluation reports."""
    return {name: info[name] for name in ("outcome", "metrics") if name in info}


def leaves_in_play(game: Environment, state: Any, params: Any) -> list[bool]:
    """For each leaf of one episode's state, whether the rules can lead from it to a reward or a result.

    The others, such as a random colour, do not make two games different. What a policy makes of them shows
    in the leaves that its actions change. `state` may be abstract.
    """

    def advance(state: Any, key: jax.Array, action: PyTree, params: Any) -> tuple[Any, Any]:
        state, feedback = game.advance(key, state, action, params)
        return state, (feedback.reward, feedback.terminated, feedback.truncated, results_in(feedback.info))

    action = specs.abstract(game.action_spec, game.num_players)
    program = jax.make_jaxpr(advance)(state, jax.random.key(0), action, params).jaxpr
    num_leaves = len(jax.tree.leaves(state))  # the state comes first among the inputs, and among the outputs
    results = [True] * (len(program.outvars) - num_leaves)
    in_play = [False] * num_leaves
    while True:  # each round adds the leaves that act one step earlier
        _, inputs_read = dce_jaxpr(program, in_play + results)
        grown = [old or new for old, new in zip(in_play, inputs_read, strict=False)]
        if grown == in_play:
            return in_play
        in_play = grown


def _as_words(leaf: jax.Array) -> jax.Array:
    """`uint32[word]`, which keeps every bit of the values."""
    if leaf.dtype.itemsize < 4:
        leaf = leaf.astype(jnp.float32 if jnp.issubdtype(leaf.dtype, jnp.floating) else jnp.int32)
    return jax.lax.bitcast_convert_type(leaf, jnp.uint32).ravel()


def _mixed(word: jax.Array) -> jax.Array:
    """The finaliser of MurmurHash3, in which each bit of the input changes half of the output."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
