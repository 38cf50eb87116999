"""What Opponents keeps in `params` and in the state.

Opponents may be nested. Each has a depth, which counts those inside it, and finds its own parts by that.
"""

import dataclasses
import math
from typing import Any

import jax
import numpy as np
from flax import struct

from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.kit import checked_like, is_traced
from jaxenv.wrappers.base import WrapperState


class OpponentParams(struct.PyTreeNode):
    """`params.opponents`, which are those of the outermost Opponents."""

    weights: jax.Array
    """`float32[lineup]`; each lineup's chance."""

    policies: tuple[PyTree, ...]
    """Each policy's weights."""

    inner: "OpponentParams | None" = None
    """Those of the next Opponents inside, if there is one."""

    @property
    def depth(self) -> int:
        """How many Opponents lie inside the one that these belong to."""
        return 0 if self.inner is None else self.inner.depth + 1


def _checked_replace(params: OpponentParams, **changes: Any) -> OpponentParams:
    """A copy with some fields changed. New chances are checked as `Opponents` checks its own."""
    if "weights" in changes:
        given = changes["weights"]
        changes["weights"] = checked_like(params.weights, "params.opponents.weights", given, (0, math.inf))
        if not is_traced(given) and not np.any(given):
            raise ValueError("params.opponents.weights must not all be zero")
    if "policies" in changes:
        changes["policies"] = tuple(changes["policies"])
        if len(changes["policies"]) != len(params.policies):
            raise ValueError(f"params.opponents.policies needs {len(params.policies)} entries, one a policy")
    return dataclasses.replace(params, **changes)


# flax writes its own `replace` onto every class that it registers.
OpponentParams.replace = _checked_replace  # type: ignore[method-assign, assignment]


def opponent_params_at(params: Params, depth: int) -> OpponentParams:
    """The part of `params` that belongs to the Opponents of that depth."""
    found = params.opponents
    if found is None or found.depth < depth:
        raise ValueError("params has no opponents: start from this wrapper's `params`, not from the game's")
    while found.depth > depth:
        found = found.inner
    return found


class OpponentsState(WrapperState):
    """The state of an episode in which some seats are handed over."""

    lineup: jax.Array
    """`int32[]`; an index into `lineups`."""

    memories: tuple[PyTree, ...]
    """For each family of policies, its memory, with leaves `[its seats, ...]`."""

    last_reward: jax.Array
    """`float32[player]`; the reward of the last step."""

    depth: int = struct.field(pytree_node=False)
    """How many Opponents lie inside the one that this state belongs to."""
