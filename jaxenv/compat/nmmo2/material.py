"""The original's classes of materials, as names for the arguments of predicates."""

from typing import Any

import jaxenv.games.nmmo as nmmo


def _class(name: str) -> Any:
    material = nmmo.Material.FOLIAGE if name == "Foilage" else nmmo.Material[name.upper()]
    return type(name, (), {"index": material.value, "__module__": __name__})


Void = _class("Void")
Water = _class("Water")
Grass = _class("Grass")
Scrub = _class("Scrub")
Foilage = _class("Foilage")
Stone = _class("Stone")
Slag = _class("Slag")
Ore = _class("Ore")
Stump = _class("Stump")
Tree = _class("Tree")
Fragment = _class("Fragment")
Crystal = _class("Crystal")
Weeds = _class("Weeds")
Herb = _class("Herb")
Ocean = _class("Ocean")
Fish = _class("Fish")

Harvestable = [Water, Foilage, Ore, Tree, Crystal, Herb, Fish]
