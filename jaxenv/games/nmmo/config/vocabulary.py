"""The game's vocabulary. Places are (row, column), north is row - 1, and distance is the larger offset."""

from enum import IntEnum
from typing import Literal, NamedTuple, TypeAlias

Observation: TypeAlias = Literal["tables", "compact"]
System: TypeAlias = Literal[
    "terrain",
    "resource",
    "combat",
    "npc",
    "progression",
    "item",
    "equipment",
    "profession",
    "exchange",
    "communication",
]
Landmark: TypeAlias = Literal["center", "first", "second", "third", "fourth"]
QUADRANTS = ("first", "second", "third", "fourth")  # south-east, north-east, north-west and south-west
NEEDS: dict[System, tuple[System, ...]] = {
    "resource": ("terrain",),
    "npc": ("combat",),
    "equipment": ("item",),
    "profession": ("terrain", "item"),
    "exchange": ("item",),
}
"""The systems without which a system cannot run."""


class Material(IntEnum):
    """What a tile is made of. A harvested tile has its source's number less 1."""

    VOID = 0
    WATER = 1
    GRASS = 2
    SCRUB = 3
    FOLIAGE = 4
    STONE = 5
    SLAG = 6
    ORE = 7
    STUMP = 8
    TREE = 9
    FRAGMENT = 10
    CRYSTAL = 11
    WEEDS = 12
    HERB = 13
    OCEAN = 14
    FISH = 15


class Direction(IntEnum):
    """The argument of Move."""

    NORTH = 0
    SOUTH = 1
    EAST = 2
    WEST = 3
    STAY = 4


class Style(IntEnum):
    """A way to attack. Each beats the next, and the last beats the first."""

    MELEE = 0
    RANGE = 1
    MAGE = 2


class Skill(IntEnum):
    """What a player levels up in: the three styles, and then the five gathering professions."""

    MELEE = 0
    RANGE = 1
    MAGE = 2
    FISHING = 3
    HERBALISM = 4
    PROSPECTING = 5
    CARVING = 6
    ALCHEMY = 7


class Item(IntEnum):
    """A type of item, with the original's numbers.

    Weapons and ammunition are in the order of the styles, and tools in that of the professions. So `SPEAR +
    skill` is the weapon or tool of a Skill, and `WHETSTONE + style` the ammunition of a Style.
    """

    NONE = 0
    HAT = 2
    TOP = 3
    BOTTOM = 4
    SPEAR = 5
    BOW = 6
    WAND = 7
    ROD = 8
    GLOVES = 9
    PICKAXE = 10
    AXE = 11
    CHISEL = 12
    WHETSTONE = 13
    ARROW = 14
    RUNES = 15
    RATION = 16
    POTION = 17


class Kind(IntEnum):
    """What an entity is. A neutral NPC fights back, and a hostile one attacks on sight."""

    PLAYER = 0
    PASSIVE = 1
    NEUTRAL = 2
    HOSTILE = 3


class Cause(IntEnum):
    """What killed a player."""

    NONE = 0
    PLAYER = 1
    NPC = 2
    FOG = 3
    HUNGER = 4  # or thirst


TILE_COLUMNS = ("row", "col", "material_id")
"""The columns of the Tile table. With `observe_fog` the fog's depth follows them."""
ENTITY_COLUMNS = (
    *("id", "npc_type", "row", "col", "damage", "time_alive", "freeze", "item_level", "attacker_id"),
    *("latest_combat_tick", "message", "gold", "health", "food", "water"),
    *(f"{skill.name.lower()}_{stat}" for skill in Skill for stat in ("level", "exp")),
)
"""The columns of the Entity table."""

ITEM_COLUMNS = (
    *("id", "type_id", "owner_id", "level", "capacity", "quantity"),
    *(f"{style.name.lower()}_{stat}" for stat in ("attack", "defense") for style in Style),
    *("health_restore", "resource_restore", "equipped", "listed_price"),
)
"""The columns of the Inventory and Market tables."""

COMMUNICATION_COLUMNS = ("id", "row", "col", "message")
"""The columns of the Communication table."""

EVENTS = (
    *("eat_food", "drink_water", "go_farthest", "harvest_item", "level_up"),
    *("score_hit", "fire_ammo", "kill_player", "kill_npc", "damage_taken", "loot_item", "loot_gold"),
    *("eat_ration", "drink_potion", "equip_item", "give_item", "destroy_item"),
    *("give_gold", "list_item", "buy_item", "earn_gold"),
)
"""What is counted for each player, in `state.events` and `info["events"]`."""


class LoggedEvent(NamedTuple):
    """An event as the original's log and its predicates know it."""

    code: int
    """The original's number for it."""

    counts: tuple[str, ...]
    """The EVENTS whose sum it is; or "death" or "seize", which only tasks count."""

    needs: System | None = None
    """The system without which it never happens."""


LOGGED_EVENTS = {
    "eat_food": LoggedEvent(1, ("eat_food",), "resource"),
    "drink_water": LoggedEvent(2, ("drink_water",), "resource"),
    "go_farthest": LoggedEvent(3, ("go_farthest",)),
    "seize_tile": LoggedEvent(4, ("seize",)),
    "score_hit": LoggedEvent(11, ("score_hit",), "combat"),
    "player_kill": LoggedEvent(12, ("kill_player", "kill_npc"), "combat"),
    "fire_ammo": LoggedEvent(13, ("fire_ammo",), "equipment"),
    "consume_item": LoggedEvent(21, ("eat_ration", "drink_potion"), "item"),
    "give_item": LoggedEvent(22, ("give_item",), "item"),
    "destroy_item": LoggedEvent(23, ("destroy_item",), "item"),
    "harvest_item": LoggedEvent(24, ("harvest_item",), "profession"),
    "equip_item": LoggedEvent(25, ("equip_item",), "item"),
    "loot_item": LoggedEvent(26, ("loot_item",), "item"),
    "give_gold": LoggedEvent(31, ("give_gold",), "exchange"),
    "list_item": LoggedEvent(32, ("list_item",), "exchange"),
    "earn_gold": LoggedEvent(33, ("earn_gold",), "exchange"),
    "buy_item": LoggedEvent(34, ("buy_item",), "exchange"),
    "loot_gold": LoggedEvent(35, ("loot_gold",), "exchange"),
    "level_up": LoggedEvent(41, ("level_up",), "progression"),
    "agent_culled": LoggedEvent(91, ("death",)),
}
"""The events that the predicate CountEvent takes. "player_kill" is any kill by a player, of an NPC too."""
