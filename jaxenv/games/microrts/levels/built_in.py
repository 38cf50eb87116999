"""The maps that have a name."""

import re

from jaxenv.games.microrts.config.units import UnitType
from jaxenv.games.microrts.levels.level import Level, Unit

BUILT_IN_MAPS = tuple(f"basesWorkers{side}x{side}" for side in (4, 8, 16, 24, 32, 64))
"""The names of the fixed maps that need no file."""


def bases_workers(name: str) -> Level:
    """One of BUILT_IN_MAPS: a base, a worker and piles in each of two opposite corners."""
    side = int(re.findall(r"\d+", name)[0])
    is_small = side <= 8
    piles = [(0, 0)] if is_small else [(0, 0), (0, 1)]
    amount = 20 if is_small else 25
    base = (2, 1) if is_small else (2, 2)

    def opposite(x: int, y: int) -> tuple[int, int]:
        return side - 1 - x, side - 1 - y

    piles += [opposite(*pile) for pile in reversed(piles)]
    units = [Unit(UnitType.RESOURCE, x, y, resources=amount) for x, y in piles]
    for unit_type, place in ((UnitType.BASE, base), (UnitType.WORKER, (1, 1))):
        units += [Unit(unit_type, *place, player=0), Unit(unit_type, *opposite(*place), player=1)]
    return Level.build(side, side, units)
