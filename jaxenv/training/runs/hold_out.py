"""Splitting a game's data set into levels to train on and levels to hold out."""

import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.wrappers.level_catalog import catalog_of, with_only_levels


def held_out_levels(env: Environment, share: float) -> np.ndarray:
    """`bool[level]`: those with the lowest digests, so that order, names and places make no difference.

    Copies of one level stay together, and each side gets at least one level.
    """
    catalog, name = catalog_of(env), type(env.unwrapped).__name__
    if not catalog.has_levels or catalog.is_generator:
        raise ValueError(
            f"levels.held_out needs a data set, such as a list of files, and this {name} makes its levels or "
            "its starts as it goes. Leave the key out: evaluation makes new ones by itself."
        )
    digests = catalog.digests()
    ranked = sorted(set(digests))
    if len(ranked) < 2:
        raise ValueError(
            f"levels.held_out needs two or more different levels, and this {name} has one, "
            "which would leave nothing to train on"
        )
    count = min(max(round(share * len(ranked)), 1), len(ranked) - 1)
    held_out = set(ranked[:count])
    return np.array([digest in held_out for digest in digests])


def without_held_out(env: Environment, share: float) -> Environment:
    """The game with only the levels to train on."""
    if not share:
        return env
    return with_only_levels(env, np.flatnonzero(~held_out_levels(env, share)).tolist())
