"""A tick's orders in words, for a replay's page. All arrays are on the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxenv.games.microrts.config.units import ACTION_SIZES, ATTACK_DX, ATTACK_DY, ActionType, UnitType
from jaxenv.games.microrts.rules.orders import InnerAction
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState

_DIRECTIONS = ("up", "right", "down", "left")


def describe_orders(before: MicroRTSState, action: Any, after: MicroRTSState) -> list[list[tuple[str, bool]]]:
    """For each player, its orders other than waits, each with whether the unit has not taken it up."""
    return [list(_orders_of(player, before, action, after)) for player in range(2)]


def _orders_of(
    player: int, before: MicroRTSState, action: Any, after: MicroRTSState
) -> Iterator[tuple[str, bool]]:
    is_idle = (words.OWNER.get(before.units) == player) & (before.orders == 0)
    for y, x in np.argwhere(is_idle).tolist():
        kind, parameter, product = _asked(action, player, y, x)
        unit = f"{UnitType(words.TYPE.get(before.units[y, x])).name.lower()} at ({x}, {y})"
        if kind == ActionType.WAIT:
            continue
        choices = ACTION_SIZES[-1] if kind == ActionType.ATTACK else len(_DIRECTIONS)
        has_product = kind != ActionType.PRODUCE or product in range(len(UnitType))
        if not (kind in range(len(ActionType)) and parameter in range(choices) and has_product):
            yield f"{unit}: an order that is out of range", True
            continue
        # No order but a wait ends on the tick on which it is given, so only death hides one that was taken.
        has_survived = words.OWNER.get(after.units[y, x]) == player
        is_refused = has_survived and words.ACTION.get(after.orders[y, x]) != kind
        yield f"{unit}: {_order_text(kind, parameter, product, x, y)}", bool(is_refused)


def _asked(action: Any, player: int, y: int, x: int) -> tuple[int, int, int]:
    """The type, the direction or target, and the product of what one unit was told."""
    if isinstance(action, InnerAction) and action.seats[player]:
        order = action.orders[player, y, x]
        kind = int(words.ACTION.get(order))
        parameter = words.TARGET if kind == ActionType.ATTACK else words.DIRECTION
        return kind, int(parameter.get(order)), int(words.PRODUCT.get(order))
    grid = action.action if isinstance(action, InnerAction) else action
    if grid is None:
        return ActionType.WAIT, 0, 0
    kind, *directions, product, target = grid[player, y, x].tolist()
    return kind, dict(enumerate(directions, ActionType.MOVE)).get(kind, target), product


def _order_text(kind: int, parameter: int, product: int, x: int, y: int) -> str:
    if kind == ActionType.ATTACK:
        return f"attack ({x + ATTACK_DX[parameter]}, {y + ATTACK_DY[parameter]})"
    made = f" {UnitType(product).name.lower()}" if kind == ActionType.PRODUCE else ""
    return f"{ActionType(kind).name.lower()}{made} {_DIRECTIONS[parameter]}"
