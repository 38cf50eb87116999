"""Named sets of defaults: the original's three sizes, the NeurIPS 2022 competition, and 2.1's mini-games."""

from typing import Any, Literal, TypeAlias, get_args

from jaxenv.games.nmmo.config.vocabulary import System

Preset: TypeAlias = Literal[
    "default",
    "small",
    "large",
    "competition2022",
    "race_to_center",
    "king_of_the_hill",
    "sandwich",
    "comm_together",
    "radio_raid",
]


def _mini_game(goal: str, reward_to: str, *systems: System) -> dict[str, Any]:
    """What all mini-games have: one task, a few systems, and players who block each other."""
    return {
        "tasks": ({"goal": goal, "reward_to": reward_to},),
        "task_terms": 1,
        "disabled": tuple(each for each in get_args(System) if each not in ("terrain", *systems)),
        "exclusive_tiles": True,
    }


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "small": {
        **{"players": 64, "map_center": 32, "max_steps": 128, "least_blend": 1.0},
        **{"npcs": 32, "npc_max_level": 5, "clusters": 4, "uniforms": 16},
    },
    "large": {
        **{"players": 1024, "map_center": 1024, "max_steps": 8192},
        **{"npcs": 1024, "npc_max_level": 15, "clusters": 1024, "uniforms": 4096},
    },
    "competition2022": {
        **{"team_size": 8, "spawn": "spaced", "friendly_fire": False, "exclusive_tiles": True},
        **{"map": "generated:40", "redraw_resources": False, "extra_resources": False, "water_height": 0.29},
        **{"fog_onset": 240, "fog_speed": 1 / 16, "fog_final_size": 15},
        **{"damage_formula": "ratio", "base_damage": 7, "spawn_immunity": 0, "combat_lock": 0},
        **{"weapon_base": 0, "weapon_level": 10, "ammunition_base": 0},
        **{"armor_level": 4, "tool_base": 0, "tool_level": 4, "inventory_size": 11},
        **{"combat_xp": 1, "ammunition_xp": 1, "consumable_xp": 5},
        "level_thresholds": (0, *(10 * 2**level for level in range(9))),
        **{"herb_regrowth": 0.01, "fish_regrowth": 0.01},
        **{"npc_base_damage": 17, "npc_level_damage": 20, "npc_level_defense": 20},
        "reward": "death",
    },
    "race_to_center": {
        **_mini_game("ProgressTowardCenter()", "agent", "resource"),
        **{"map_center": 40, "water_height": 0.05, "foliage_height": 0.95, "mark_center": True},
        **{"respawn": "edge", "respawn_freeze": 10, "win_by": "task"},
    },
    "king_of_the_hill": {
        **_mini_game("SeizeCenter(10)", "team", "resource", "combat", "communication"),
        **{"map_center": 40, "water_height": 0.05, "foliage_height": 0.95, "seize_targets": ("center",)},
        **{"team_size": 8, "fog_onset": 32, "fog_speed": 1 / 16, "fog_final_size": 5, "win_by": "hill"},
    },
    "sandwich": {
        **_mini_game("TickGE()", "team", "combat", "npc", "communication"),
        **{"map_center": 80, "water_height": 0.1, "foliage_height": 0.9, "extra_resources": False},
        **{"team_size": 16, "spawn": "circle", "npc_waves": "sandwich", "health_increment": 1},
        **{"fog_onset": 1, "fog_speed": 1 / 10, "fog_final_size": 5},
        **{"win_by": "last_team", "earliest_win": 500},
    },
    "comm_together": {
        **_mini_game("AllMembersWithinRange(7)", "team", "combat", "communication"),
        **{"water_height": 0.1, "foliage_height": 0.9, "team_size": 8, "spawn": "scattered"},
        **{"health_increment": 10, "spawn_immunity": 128},
        **{"respawn": "anywhere", "respawn_freeze": 30, "win_by": "task"},
    },
    "radio_raid": {
        **_mini_game("DefeatEntity(npc, level=0, num_agent=5)", "team", "combat", "npc", "communication"),
        **{"map_center": 48, "water_height": 0.1, "foliage_height": 0.95, "extra_resources": False},
        **{"team_size": 16, "scouts": True, "npc_waves": "raid", "npc_neutral_from": 0.3},
        **{"health_increment": 1, "spawn_immunity": 2**15 - 1, "win_by": "task"},
    },
}
