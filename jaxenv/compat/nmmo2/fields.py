"""The fields of the original's config, as options of the game."""

import math
from collections.abc import Mapping
from typing import Any, get_args

from jaxenv.games.nmmo import NMMO, Style
from jaxenv.games.nmmo.config.vocabulary import System

SYSTEMS: tuple[str, ...] = get_args(System)
STYLES = tuple(style.name for style in Style)

RENAMED = {
    "HORIZON": "max_steps",
    "PLAYER_N": "players",
    "PLAYER_N_OBS": "entity_rows",
    "PLAYER_VISION_RADIUS": "vision",
    "PLAYER_BASE_HEALTH": "max_health",
    "PLAYER_HEALTH_INCREMENT": "health_increment",
    "MAP_CENTER": "map_center",
    "IMMORTAL": "immortal",
    "DEATH_FOG_ONSET": "fog_onset",
    "DEATH_FOG_SPEED": "fog_speed",
    "DEATH_FOG_FINAL_SIZE": "fog_final_size",
    "PROVIDE_DEATH_FOG_OBS": "observe_fog",
    "RESOURCE_BASE": "max_resource",
    "RESOURCE_DEPLETION_RATE": "depletion",
    "RESOURCE_STARVATION_RATE": "starvation",
    "RESOURCE_DEHYDRATION_RATE": "dehydration",
    "RESOURCE_RESILIENT_POPULATION": "resilient_share",
    "RESOURCE_DAMAGE_REDUCTION": "resilience",
    "RESOURCE_FOILAGE_RESPAWN": "foliage_regrowth",
    **{
        f"PROFESSION_{each.upper()}_RESPAWN": f"{each}_regrowth"
        for each in ("ore", "tree", "crystal", "herb", "fish")
    },
    "WEAPON_DROP_PROB": "weapon_drop",
    "COMBAT_SPAWN_IMMUNITY": "spawn_immunity",
    "COMBAT_STATUS_DURATION": "combat_lock",
    "COMBAT_MELEE_REACH": "reach",
    "COMBAT_DAMAGE_FORMULA": "damage_formula",
    "COMBAT_WEAKNESS_MULTIPLIER": "weakness_multiplier",
    "COMBAT_MINIMUM_DAMAGE_PROPORTION": "least_damage_share",
    "PROGRESSION_COMBAT_XP_SCALE": "combat_xp",
    "PROGRESSION_AMMUNITION_XP_SCALE": "ammunition_xp",
    "PROGRESSION_CONSUMABLE_XP_SCALE": "consumable_xp",
    "PROGRESSION_BASE_DEFENSE": "base_defense",
    "PROGRESSION_LEVEL_DEFENSE": "level_defense",
    "EQUIPMENT_WEAPON_BASE_DAMAGE": "weapon_base",
    "EQUIPMENT_WEAPON_LEVEL_DAMAGE": "weapon_level",
    "EQUIPMENT_AMMUNITION_BASE_DAMAGE": "ammunition_base",
    "EQUIPMENT_AMMUNITION_LEVEL_DAMAGE": "ammunition_level",
    "EQUIPMENT_ARMOR_BASE_DEFENSE": "armor_base",
    "EQUIPMENT_ARMOR_LEVEL_DEFENSE": "armor_level",
    "EQUIPMENT_TOOL_BASE_DEFENSE": "tool_base",
    "EQUIPMENT_TOOL_LEVEL_DEFENSE": "tool_level",
    "ITEM_INVENTORY_CAPACITY": "inventory_size",
    "ITEM_ALLOW_GIFT": "allow_gifts",
    "EXCHANGE_BASE_GOLD": "start_gold",
    "EXCHANGE_LISTING_DURATION": "listing_duration",
    "MARKET_N_OBS": "market_rows",
    "COMMUNICATION_NUM_TOKENS": "tokens",
    "NPC_N": "npcs",
    "NPC_SPAWN_ATTEMPTS": "npc_attempts",
    "NPC_LEVEL_MIN": "npc_min_level",
    "NPC_LEVEL_MAX": "npc_max_level",
    "NPC_SPAWN_NEUTRAL": "npc_neutral_from",
    "NPC_SPAWN_AGGRESSIVE": "npc_hostile_from",
    "NPC_BASE_DAMAGE": "npc_base_damage",
    "NPC_BASE_DEFENSE": "npc_base_defense",
    "TERRAIN_FLIP_SEED": "flip_seed",
    "TERRAIN_WATER": "water_height",
    "TERRAIN_GRASS": "grass_height",
    "TERRAIN_FOILAGE": "foliage_height",
    "TERRAIN_SCATTER_EXTRA_RESOURCES": "extra_resources",
    "MAP_RESET_FROM_FRACTAL": "redraw_resources",
    "PROGRESSION_SPAWN_CLUSTERS": "clusters",
    "PROGRESSION_SPAWN_UNIFORMS": "uniforms",
}
"""The fields that are an option under another name. They have its default."""

CONVERTED: dict[str, Any] = {
    "MAP_SIZE": 160,
    "MAP_N": 1,
    "TERRAIN_LOG_INTERPOLATE_MIN": -2,
    "ALLOW_MOVE_INTO_OCCUPIED_TILE": True,
    "RESOURCE_HARVEST_RESTORE_FRACTION": 1.0,
    "RESOURCE_HEALTH_RESTORE_FRACTION": 0.1,
    "RESOURCE_HEALTH_REGEN_THRESHOLD": 0.5,
    "PROGRESSION_LEVEL_MAX": 10,
    "PROGRESSION_EXP_THRESHOLD": list(NMMO.level_thresholds),
    "NPC_LEVEL_DAMAGE": 8,
    "NPC_LEVEL_DEFENSE": 8,
    "NPC_LEVEL_MULTIPLIER": 1.0,
    "COMBAT_RANGE_REACH": NMMO.reach,
    "COMBAT_MAGE_REACH": NMMO.reach,
    **{f"COMBAT_{style}_DAMAGE": 10 for style in STYLES},
    **{f"PROGRESSION_{style}_BASE_DAMAGE": 10 for style in STYLES},
    **{f"PROGRESSION_{style}_LEVEL_DAMAGE": 5 for style in STYLES},
    **{f"{system.upper()}_SYSTEM_ENABLED": False for system in SYSTEMS},
}
"""The fields from which options are worked out, with their defaults."""

FIXED: dict[str, Any] = {
    "PROVIDE_NOOP_ACTION_TARGET": True,
    "ALLOW_MULTI_TASKS_PER_AGENT": False,
    "COMBAT_ALLOW_FLEXIBLE_STYLE": True,
    "COMMUNICATION_N_OBS": 32,
    "PRICE_N_OBS": 99,
    "PROGRESSION_BASE_LEVEL": 1,
    "NPC_DEFAULT_REFILL_DEAD_NPCS": True,
    "NPC_ALLOW_ATTACK_OTHER_NPCS": False,
    "NPC_SPAWN_PASSIVE": 0,
    "TERRAIN_VOID": 0,
    "TERRAIN_FREQUENCY": -3,
    "TERRAIN_FREQUENCY_OFFSET": 7,
    "TERRAIN_LOG_INTERPOLATE_MAX": 0,
    "TERRAIN_TILES_PER_OCTAVE": 8,
    "TERRAIN_RESET_TO_GRASS": False,
    "TERRAIN_DISABLE_STONE": False,
    "PLAYERS": None,
    "PLAYER_LOADER": None,
    "MAP_GENERATOR": None,
    "PROFESSION_CONSUMABLE_RESTORE": None,
}
"""The fields that would change the original's game, and which can have no other value here."""


def game_options(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The options for the values of RENAMED and CONVERTED."""
    if len({fields[f"COMBAT_{style}_REACH"] for style in STYLES}) > 1:
        raise ValueError("COMBAT_MELEE_REACH, COMBAT_RANGE_REACH and COMBAT_MAGE_REACH must be equal")
    base_damage = "PROGRESSION_{}_BASE_DAMAGE" if fields["PROGRESSION_SYSTEM_ENABLED"] else "COMBAT_{}_DAMAGE"
    most_resource = fields["RESOURCE_BASE"]
    return {
        **{option: fields[field] for field, option in RENAMED.items()},
        "disabled": [system for system in SYSTEMS if not fields[f"{system.upper()}_SYSTEM_ENABLED"]],
        "map": f"generated:{fields['MAP_N']}",
        "map_border": (fields["MAP_SIZE"] - fields["MAP_CENTER"]) // 2,
        "least_blend": 10.0 ** fields["TERRAIN_LOG_INTERPOLATE_MIN"],
        "exclusive_tiles": not fields["ALLOW_MOVE_INTO_OCCUPIED_TILE"],
        "harvest_restore": math.floor(most_resource * fields["RESOURCE_HARVEST_RESTORE_FRACTION"]),
        "regen": math.floor(fields["PLAYER_BASE_HEALTH"] * fields["RESOURCE_HEALTH_RESTORE_FRACTION"]),
        "regen_above": math.floor(most_resource * fields["RESOURCE_HEALTH_REGEN_THRESHOLD"]),
        "level_thresholds": fields["PROGRESSION_EXP_THRESHOLD"][: fields["PROGRESSION_LEVEL_MAX"]],
        "base_damage": [fields[base_damage.format(style)] for style in STYLES],
        "level_damage": [fields[f"PROGRESSION_{style}_LEVEL_DAMAGE"] for style in STYLES],
        "npc_level_damage": fields["NPC_LEVEL_DAMAGE"] * fields["NPC_LEVEL_MULTIPLIER"],
        "npc_level_defense": fields["NPC_LEVEL_DEFENSE"] * fields["NPC_LEVEL_MULTIPLIER"],
        "blank_at_death": True,
    }
