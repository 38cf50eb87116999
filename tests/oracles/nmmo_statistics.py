"""Whole-episode statistics of the original beside ours.

python -m tests.oracles.nmmo_statistics [--episodes N] [SETTING ...]
"""

import argparse

import numpy as np

from jaxenv.cli.options import use_all_cores
from tests.nmmo.statistics import SETTINGS, play
from tests.oracles.nmmo_driver import in_the_original
from tests.oracles.significance import standard_errors_apart

FOG = {"DEATH_FOG_ONSET": 240, "DEATH_FOG_SPEED": 1 / 16, "DEATH_FOG_FINAL_SIZE": 15}
FIELDS = {
    "random_legal": {},
    "scripted_professions": {"scripted": True},
    "scripted_teams_fog": {"scripted": True, "team_size": 8, **FOG},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=list(SETTINGS), metavar="SETTING")
    parser.add_argument("--episodes", type=int, default=16)
    args = parser.parse_args()
    use_all_cores()
    for setting in args.settings:
        theirs = [
            in_the_original("nmmo_original", seed=100 + seed, **FIELDS[setting])
            for seed in range(args.episodes)
        ]
        ours = play(setting, args.episodes)
        print(f"{setting:28}{'original':>10}{'jaxenv':>10}{'errors':>8}")
        for name in (name for name in theirs[0] if name in ours):
            sample = np.array([each[name] for each in theirs])
            apart = standard_errors_apart(sample, ours[name])
            print(f"{name:28}{sample.mean():10.1f}{ours[name].mean():10.1f}{apart:8.1f}", flush=True)
