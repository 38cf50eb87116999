"""The original's classes of skills, as names for the arguments of predicates."""

from typing import Any

import jaxenv.games.nmmo as nmmo


def _class(name: str) -> Any:
    return type(name, (), {"SKILL_ID": nmmo.Skill[name.upper()].value + 1, "__module__": __name__})


Melee = _class("Melee")
Range = _class("Range")
Mage = _class("Mage")
Fishing = _class("Fishing")
Herbalism = _class("Herbalism")
Prospecting = _class("Prospecting")
Carving = _class("Carving")
Alchemy = _class("Alchemy")

COMBAT_SKILL = [Melee, Range, Mage]
HARVEST_SKILL = [Fishing, Herbalism, Prospecting, Carving, Alchemy]
