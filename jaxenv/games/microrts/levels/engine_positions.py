"""A position of the original engine as a state, so that a policy can play there."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxenv.games.microrts.config.units import ATTACK_SIDE, MAX_RANGE, ActionType, UnitTable, UnitType
from jaxenv.games.microrts.levels.level import Level, Unit
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState

if TYPE_CHECKING:
    from jaxenv.games.microrts.env import MicroRTS


def state_from_engine(env: "MicroRTS", position: Mapping[str, Any]) -> MicroRTSState:
    """The state, with NumPy leaves, that gives the observations and masks of a position in the original.

    It is not for stepping on from, because the engine does not tell in which order it issued its actions.

    Args:
        env: A game without fog, whose board is at least as large as the map.
        position: What the engine's `GameState.toJSON` writes, parsed. Its socket interface sends the same.
    """
    if env.fog != "off":
        raise ValueError('A position of the engine is whole, so the game must have fog="off"')
    board = position["pgs"]
    units = [
        Unit(each["type"], each["x"], each["y"], each["player"], each["resources"], each["hitpoints"])
        for each in board["units"]
    ]
    walls = np.reshape([cell == "1" for cell in board["terrain"]], (board["height"], board["width"]))
    stock = [max(player["resources"], 0) for player in board["players"]]  # old releases let a bot overspend
    height, width = env.map_set.shape
    level = Level.build(board["width"], board["height"], units, walls=walls, stock=stock).padded(
        width, height
    )

    by_id = {each["ID"]: unit for each, unit in zip(board["units"], units, strict=True)}
    orders = np.zeros_like(level.units)
    for running in position["actions"]:
        unit = by_id[running["ID"]]
        orders[unit.y, unit.x] = _order(
            env.table, unit, running["action"], position["time"] - running["time"]
        )
    return MicroRTSState(
        units=level.units,
        orders=orders,  # type: ignore[arg-type]
        age=level.age,
        next_age=np.int32(len(units)),  # type: ignore[arg-type]
        stock=level.stock,
        size=level.size,
        unit_table=env.unit_table,
        cancel_contested=np.True_,  # type: ignore[arg-type]
        steps=np.int32(position["time"]),  # type: ignore[arg-type]
        done=np.zeros(2, bool),  # type: ignore[arg-type]
        scripted=np.zeros(2, bool),  # type: ignore[arg-type]
    )


def _order(table: UnitTable, unit: Unit, action: Mapping[str, Any], ticks_run: int) -> np.uint32:
    kind, unit_type = ActionType(action["type"]), UnitType[str(unit.type).upper()]
    order = words.ACTION.put(int(kind))
    if kind == ActionType.WAIT:
        ticks = action["parameter"]
    elif kind == ActionType.ATTACK:
        order |= words.TARGET.put(
            (action["y"] - unit.y + MAX_RANGE) * ATTACK_SIDE + action["x"] - unit.x + MAX_RANGE
        )
        ticks = table.attack_time[unit_type]
    elif kind == ActionType.PRODUCE:
        product = UnitType[action["unitType"].upper()]
        order |= words.DIRECTION.put(action["parameter"]) | words.PRODUCT.put(int(product))
        ticks = table.build_time[product]
    else:
        order |= words.DIRECTION.put(action["parameter"])
        ticks = (table.harvest_time if kind == ActionType.HARVEST else table.move_time)[unit_type]
    return order | words.TICKS_LEFT.put(min(max(ticks - ticks_run, 1), words.TICKS_LEFT.most))
