"""The original's classes of items, as names for the arguments of predicates."""

from typing import Any

import jaxenv.games.nmmo as nmmo


def _class(name: str) -> Any:
    return type(name, (), {"ITEM_TYPE_ID": nmmo.Item[name.upper()].value, "__module__": __name__})


Hat = _class("Hat")
Top = _class("Top")
Bottom = _class("Bottom")
Spear = _class("Spear")
Bow = _class("Bow")
Wand = _class("Wand")
Rod = _class("Rod")
Gloves = _class("Gloves")
Pickaxe = _class("Pickaxe")
Axe = _class("Axe")
Chisel = _class("Chisel")
Whetstone = _class("Whetstone")
Arrow = _class("Arrow")
Runes = _class("Runes")
Ration = _class("Ration")
Potion = _class("Potion")

ARMOR = [Hat, Top, Bottom]
WEAPON = [Spear, Bow, Wand]
TOOL = [Rod, Gloves, Pickaxe, Axe, Chisel]
AMMUNITION = [Whetstone, Arrow, Runes]
CONSUMABLE = [Ration, Potion]
ALL_ITEM = [*ARMOR, *WEAPON, *TOOL, *AMMUNITION, *CONSUMABLE]
