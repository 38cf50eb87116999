"""The calibration table of docs/sc2.md.

python -m tests.oracles.sc2_calibration [--episodes N] [--bots BOT ...] [MAP ...]
"""

import argparse

from jaxenv.cli.options import use_all_cores
from jaxenv.games.sc2.config.scenarios import SCENARIOS
from tests.sc2.published import SCORES, accepted, play

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("maps", nargs="*", default=list(SCENARIOS), metavar="MAP")
    parser.add_argument("--bots", nargs="+", default=["random", "scripted"])
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    use_all_cores()
    for name in args.maps:
        for bot in args.bots:
            games = play(name, bot, args.episodes, args.seed)
            scores = games.episode_return
            line = f"{name:28}{bot:9}{scores.mean():8.1f} ± {scores.std() / len(scores) ** 0.5:<5.1f}"
            line += f" best {scores.max():<6.0f} steps {games.length.mean():<6.0f}"
            if (name, bot) in SCORES:
                low, high = accepted(name, bot)
                verdict = "agrees" if low <= scores.mean() <= high else "MISSES"
                line += f" published {SCORES[name, bot]}: {verdict}"
            print(line, flush=True)
