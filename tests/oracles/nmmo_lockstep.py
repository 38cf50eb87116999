"""Records fresh episodes of the original, and replays them here.

python -m tests.oracles.nmmo_lockstep [--seed N] [--keep FOLDER] [SETTING ...]
"""

import argparse
import tempfile
from pathlib import Path

import jax

from jaxenv.games.nmmo.config.presets import PRESETS
from tests.conformance.nmmo_trace import assert_replays
from tests.nmmo.every_task import EVERY_TASK
from tests.oracles.nmmo_driver import in_the_original

WORLD = {
    "PLAYER_N": 12,
    "NPC_N": 8,
    "MAP_CENTER": 14,
    "MAP_SIZE": 30,
    "HORIZON": 60,
    "COMBAT_SPAWN_IMMUNITY": 5,
}


def without(*systems):
    return {f"{system}_SYSTEM_ENABLED": False for system in systems}


def mini_game(name, attributes, **fields):
    """`attributes` make the original's game small. Its own systems are the only ones."""
    disabled = without(*(system.upper() for system in PRESETS[name]["disabled"]))
    world = {"MAP_CENTER": 22, "MAP_SIZE": 38, "HORIZON": 100}
    return {"game": name, "game_attributes": attributes, **world, **disabled, **fields}


SETTINGS = {
    "everything": {"WEAPON_DROP_PROB": 0.3, "RESOURCE_FOILAGE_RESPAWN": 0.3},
    "crowded_teams": {
        **{"PLAYER_N": 24, "team_size": 6, "ALLOW_MOVE_INTO_OCCUPIED_TILE": False, "formula": "ratio"},
        **{
            "DEATH_FOG_ONSET": 10,
            "DEATH_FOG_SPEED": 0.25,
            "DEATH_FOG_FINAL_SIZE": 2,
            "PROVIDE_DEATH_FOG_OBS": True,
        },
        **{"COMBAT_STATUS_DURATION": 0, "ITEM_INVENTORY_CAPACITY": 6, "PLAYER_HEALTH_INCREMENT": 1},
    },
    "hunted": {"IMMORTAL": True, "MAP_CENTER": 24, "MAP_SIZE": 40, "NPC_N": 24, "NPC_SPAWN_AGGRESSIVE": 0.2},
    "odd_numbers": {
        **{"COMBAT_WEAKNESS_MULTIPLIER": 1.3, "RESOURCE_RESILIENT_POPULATION": 1, "PLAYER_VISION_RADIUS": 5},
        **{"PROGRESSION_MAGE_BASE_DAMAGE": 30, "EXCHANGE_LISTING_DURATION": 6, "ITEM_ALLOW_GIFT": False},
        **{"RESOURCE_HARVEST_RESTORE_FRACTION": 0.3, "PLAYER_BASE_HEALTH": 150},
    },
    "no_items": without("ITEM", "EQUIPMENT", "PROFESSION", "EXCHANGE", "COMMUNICATION"),
    "no_equipment": without("EQUIPMENT"),
    "no_exchange": without("EXCHANGE"),
    "no_progression": without("PROGRESSION"),
    "no_combat": without("COMBAT", "NPC"),
    "every_task": {
        **{"tasks": EVERY_TASK, "PLAYER_N": 16, "team_size": 4, "WEAPON_DROP_PROB": 0.5, "NPC_N": 12},
        **{"PLAYER_VISION_RADIUS": 4, "EXCHANGE_LISTING_DURATION": 8, "COMBAT_STATUS_DURATION": 0},
    },
    "race_to_center": mini_game(
        "race_to_center", {"_map_size": 22}, inwards=0.15, RESOURCE_DEPLETION_RATE=25
    ),
    "king_of_the_hill": mini_game("king_of_the_hill", {"map_size": 22}, inwards=0.5, team_size=4),
    "sandwich": mini_game(
        "sandwich",
        {"map_size": 22, "num_teams": 3, "survival_crit": 20, "_inner_npc_num": 2},
        team_size=8,
        PLAYER_N=24,
        NPC_N=12,
        inwards=0.3,
        COMBAT_SPAWN_IMMUNITY=50,
    ),
    "comm_together": mini_game(
        "comm_together",
        {"_map_size": 22, "_spawn_immunity": 5, "team_within_dist": 1},
        inwards=0.5,
        team_size=6,
        COMBAT_MAGE_DAMAGE=90,
    ),
    "radio_raid": mini_game(
        "radio_raid",
        {"map_size": 22, "num_teams": 2, "_goal_num_npc": 25},
        inwards=0.5,
        team_size=10,
        PLAYER_N=20,
        NPC_N=24,
        COMBAT_MAGE_DAMAGE=100,
    ),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), metavar="SETTING")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    args = parser.parse_args()
    jax.config.update("jax_disable_most_optimizations", True)
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.settings:
            path = Path(args.keep or scratch, f"{name}.npz").absolute()
            steps = in_the_original("nmmo_recorder", path=str(path), seed=args.seed, **WORLD | SETTINGS[name])
            assert_replays(path)
            print(f"{name}: {steps} steps are equal", flush=True)
