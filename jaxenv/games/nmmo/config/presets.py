"""Named sets of defaults: the original's three sizes, and the NeurIPS 2022 competition."""

from typing import Any, Literal, TypeAlias

Preset: TypeAlias = Literal["default", "small", "large", "competition2022"]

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
}
