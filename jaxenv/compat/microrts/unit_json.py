"""The unit table in the form of the original's `env.utt`."""

from typing import Any

from jaxenv.games.microrts.config.units import PRODUCER, UnitTable, UnitType


def unit_json(table: UnitTable) -> dict[str, Any]:
    """The numbers in `table`, under the original's keys. Times are in ticks, and distances in cells."""

    def name(unit_type: int) -> str:
        return UnitType(unit_type).name.capitalize()

    def describe(unit: UnitType) -> dict[str, Any]:
        # The original fills in 1 for the damage and range of what cannot attack.
        return {
            "ID": int(unit),
            "name": name(unit),
            "cost": table.cost[unit],
            "hp": table.hp[unit],
            "minDamage": table.min_damage[unit] or 1,
            "maxDamage": table.max_damage[unit] or 1,
            "attackRange": table.attack_range[unit] or 1,
            "produceTime": table.build_time[unit],
            "moveTime": table.move_time[unit],
            "attackTime": table.attack_time[unit],
            "harvestTime": table.harvest_time[unit],
            "returnTime": table.move_time[UnitType.WORKER],
            "harvestAmount": 1,
            "sightRadius": table.sight[unit],
            "isResource": unit == UnitType.RESOURCE,
            "isStockpile": unit == UnitType.BASE,
            "canHarvest": unit == UnitType.WORKER,
            "canMove": unit >= UnitType.WORKER,
            "canAttack": unit >= UnitType.WORKER,
            "produces": [name(product) for product in UnitType if PRODUCER[product] == unit],
            "producedBy": [name(PRODUCER[unit])] if unit != UnitType.RESOURCE else [],
        }

    return {"moveConflictResolutionStrategy": 1, "unitTypes": [describe(unit) for unit in UnitType]}
