"""The original's config fields as our options."""

import math
from typing import get_args

from jaxenv.games.nmmo.config.vocabulary import System

RENAMED = {
    "HORIZON": "max_steps",
    "PLAYER_N": "players",
    "PLAYER_N_OBS": "entity_rows",
    "PLAYER_VISION_RADIUS": "vision",
    "PLAYER_BASE_HEALTH": "max_health",
    "PLAYER_HEALTH_INCREMENT": "health_increment",
    "MAP_CENTER": "map_center",
    "MAP_BORDER": "map_border",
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
    **{
        f"EQUIPMENT_{kind.upper()}_{part.upper()}_{figure}": f"{kind}_{part}"
        for kind, figure in {
            "weapon": "DAMAGE",
            "ammunition": "DAMAGE",
            "armor": "DEFENSE",
            "tool": "DEFENSE",
        }.items()
        for part in ("base", "level")
    },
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
}
STYLES = ("MELEE", "RANGE", "MAGE")


def options_for(config):
    """Options that only shape a draw are left out, since a recording holds the outcomes."""
    teams = list((config["TEAMS"] or {0: [1]}).values())
    assert teams == [
        list(range(1 + k * len(teams[0]), 1 + (k + 1) * len(teams[0]))) for k in range(len(teams))
    ]
    base_damage = "PROGRESSION_{}_BASE_DAMAGE" if config["PROGRESSION_SYSTEM_ENABLED"] else "COMBAT_{}_DAMAGE"
    return {
        **{option: config[field] for field, option in RENAMED.items()},
        "disabled": [system for system in get_args(System) if not config[f"{system.upper()}_SYSTEM_ENABLED"]],
        "team_size": len(teams[0]),
        "exclusive_tiles": not config["ALLOW_MOVE_INTO_OCCUPIED_TILE"],
        "harvest_restore": math.floor(config["RESOURCE_BASE"] * config["RESOURCE_HARVEST_RESTORE_FRACTION"]),
        "regen": math.floor(config["PLAYER_BASE_HEALTH"] * config["RESOURCE_HEALTH_RESTORE_FRACTION"]),
        "regen_above": math.floor(config["RESOURCE_BASE"] * config["RESOURCE_HEALTH_REGEN_THRESHOLD"]),
        "level_thresholds": config["PROGRESSION_EXP_THRESHOLD"][: config["PROGRESSION_LEVEL_MAX"]],
        "base_damage": [config[base_damage.format(style)] for style in STYLES],
        "level_damage": [config[f"PROGRESSION_{style}_LEVEL_DAMAGE"] for style in STYLES],
        "blank_at_death": True,
    }
