"""A tick's actions in words."""

from typing import Any

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree, Spec

_MOST_NUMBERS_SHOWN = 12  # of one array


def orders_of(game: Environment, before: Any, action: PyTree, after: Any) -> list[list[tuple[str, bool]]]:
    """For each player, its orders as text, each with whether it was refused. All arrays are on the host."""
    if hasattr(game, "describe_actions"):
        return game.describe_actions(before, action, after)  # type: ignore[no-any-return]
    specs = jax.tree.leaves_with_path(game.action_spec)
    parts: list[list[str]] = [[] for _ in range(game.num_players)]
    for (path, spec), leaf in zip(specs, jax.tree.leaves(action), strict=True):
        name = jax.tree_util.keystr(path, simple=True, separator=" ")
        is_noop = (leaf == spec.noop).reshape(len(leaf), -1).all(axis=1) & (len(specs) > 1)
        for player in np.flatnonzero(~is_noop & ~before.done):
            parts[player].append(f"{name} {_value_text(spec, leaf[player])}".strip())
    return [[(", ".join(each), False)] if each else [] for each in parts]


def _value_text(spec: Spec, value: np.ndarray) -> str:
    names = getattr(spec, "names", None)
    if names is not None and not value.shape and value in list(names):
        return str(names(value).name.lower())
    numbers = [f"{each:.3g}" if isinstance(each, float) else str(each) for each in value.ravel().tolist()]
    return " ".join(numbers[:_MOST_NUMBERS_SHOWN]) + " …" * (len(numbers) > _MOST_NUMBERS_SHOWN)
