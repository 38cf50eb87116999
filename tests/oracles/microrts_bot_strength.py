"""The tactician's win rates against the original's bots, and with --labels those of the grid forms.

python -m tests.oracles.microrts_bot_strength MAP [MAP ...] [--labels] [--games N]
"""

import argparse

import jax
import numpy as np

import jaxenv
from jaxenv.games.microrts import GridLabels
from jaxenv.training import play_matches

OPPONENTS = ["worker_rush", "light_rush", "heavy_rush", "ranged_rush", "random_biased"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("maps", nargs="+")
    parser.add_argument("--labels", action="store_true")
    parser.add_argument("--games", type=int, default=50, help="in each seat")
    args = parser.parse_args()
    for map_name in args.maps:
        env = jaxenv.make("microrts", map=map_name)
        policies = {name: env.bot(name) for name in [*OPPONENTS, "tactician"]}
        judged = ["tactician", "worker_rush", "light_rush"] if args.labels else ["tactician"]
        if args.labels:
            policies |= {f"{name} as labels": GridLabels(policies[name]) for name in judged}
            judged += [f"{name} as labels" for name in judged]
        pairs = [
            (list(policies).index(name), opponent) for name in judged for opponent in range(len(OPPONENTS))
        ]
        pairs = [seated for pair in pairs for seated in (pair, pair[::-1])]
        outcome = play_matches(env, list(policies.values()), pairs, args.games, jax.random.key(1)).outcome
        wins = outcome.reshape(len(judged), len(OPPONENTS), 2, -1) * np.array([[1], [-1]]) > 0
        for name, rates in zip(judged, wins.mean(axis=(2, 3)), strict=True):
            against = ", ".join(
                f"{opponent} {rate:.0%}" for opponent, rate in zip(OPPONENTS, rates, strict=True)
            )
            print(f"{map_name}, {name}: {rates.mean():.0%} overall; {against}", flush=True)


if __name__ == "__main__":
    main()
