"""Records fresh episodes of the original, and replays them here.

python -m tests.oracles.nmmo_lockstep [--seed N] [--keep FOLDER] [SETTING ...]
"""

import argparse
import tempfile
from pathlib import Path

import jax

from tests.conformance.nmmo_trace import assert_replays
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
