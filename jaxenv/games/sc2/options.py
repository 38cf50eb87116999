"""Checks of the game's options, and the layout that follows from them."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.rules import arguments
from jaxenv.kit import require_choice, require_int

# The largest values of the options. They keep the rows of a state fewer than `TAG_STEP`.
MAX_SIDE = 1024
MAX_UNITS = 512
MAX_BUILDINGS = 256
MAX_ORDERS = 64


def checked_size(what: str, size: Any) -> tuple[int, int]:
    """The width and height that the option `what` gives."""
    if np.shape(size) not in ((), (2,)):
        raise ValueError(f"{what} must be a side, or a width and a height, not {size!r}")
    width, height = size if np.ndim(size) else (size, size)
    return require_int(what, width, 1, MAX_SIDE), require_int(what, height, 1, MAX_SIDE)


def checked_names(what: str, chosen: Any, known: Collection[str]) -> tuple[str, ...]:
    """The checked names from an option that gives one, several, or "all" of those `known`."""
    names = tuple(str(name).strip().lower() for name in ([chosen] if np.ndim(chosen) == 0 else chosen))
    if names == ("all",):
        return tuple(known)
    for name in names:
        require_choice(what, name, known)
    return names


def checked_functions(chosen: Any, raw: bool) -> tuple[str, ...]:
    """PySC2's names for the option `functions`, which may also give ids."""
    chosen = [chosen] if np.ndim(chosen) == 0 else chosen
    names = [arguments.function_named(each, raw).name for each in chosen]
    if names[:1] != ["no_op"] or len(set(names)) < len(names):
        raise ValueError(f"functions must begin with no_op and name none twice, not {names!r:.200}")
    return tuple(names)


def mini_game_with(
    usual: MiniGame, seconds: int | None, max_units: int | None, max_buildings: int | None, disable_fog: bool
) -> MiniGame:
    """A mini-game with those options applied. One that never adds units ignores the capacities."""
    adds_units = usual.own > usual.starting_units
    return dataclasses.replace(
        usual,
        seconds=seconds or usual.seconds,
        own=(max_units or usual.own) if adds_units else usual.own,
        buildings=(max_buildings or usual.buildings) if usual.has_economy else 0,
        fog=usual.fog and not disable_fog,
    )
