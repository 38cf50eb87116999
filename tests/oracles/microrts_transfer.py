"""Plays a trained policy in the original engine and here, and fails if its win rates differ.

python -m tests.oracles.microrts_transfer RUN [--opponents BOT ...] [--games N]
"""

import argparse
import multiprocessing
import subprocess
from pathlib import Path

import numpy as np

from jaxenv.training import evaluate, load_policy
from tests.oracles.microrts_lockstep import original_python
from tests.oracles.significance import MOST_STANDARD_ERRORS, standard_errors_apart

JAVA_BOTS = {
    "random_biased": "randomBiasedAI",
    "worker_rush": "workerRushAI",
    "light_rush": "lightRushAI",
    "coac": "coacAI",
    "mayari": "mayari",
}
JAVA_MAPS = {f"basesWorkers{size}": f"maps/{size}/basesWorkers{size}.xml" for size in ("8x8", "16x16")}


def with_later_planes(planes):
    """That release has no terrain group, and shows piles to player 1 as its own. Its maps here are open."""
    planes = np.pad(planes, [(0, 0)] * 3 + [(0, 2)])
    planes[..., 27] = 1
    planes[planes[..., 14] == 1, 10:13] = 1, 0, 0
    return planes


def play_in_java(policy, bot, games, seed):
    """Each game's outcome and length. The policy is given nothing but the original's planes and masks."""
    act = policy.as_function(seed, observation="planes")
    seats = np.arange(games, dtype=np.int32) % 2

    pipe, theirs = multiprocessing.Pipe()
    settings = (
        theirs.fileno(),
        JAVA_MAPS[policy.env.map_set.names[0]],
        JAVA_BOTS[bot],
        games,
        policy.env.max_steps,
    )
    command = [original_python(), Path(__file__).with_name("microrts_arena.py"), *map(str, settings)]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()], stdout=subprocess.DEVNULL), pipe:
        theirs.close()
        for planes, masks in iter(pipe.recv, None):
            pipe.send(act(with_later_planes(planes), masks, seat=seats))
        winner, length = np.transpose(pipe.recv())
    return np.select([winner == seats, winner == 1 - seats], [1, -1]), length


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("--opponents", nargs="+", choices=JAVA_BOTS, default=list(JAVA_BOTS))
    parser.add_argument("--games", type=int, default=200, help="over both seats, in each engine")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    policy = load_policy(args.run)
    env = policy.env
    if (
        "rich" in env.observation
        or env.fog != "off"
        or env.map_set.names not in [(name,) for name in JAVA_MAPS]
    ):
        parser.error(
            f"the policy must have been trained on the original's planes, on one of {list(JAVA_MAPS)}"
        )
    # Such a policy plays alike whether or not it is asked on the ticks where it has no choice.
    if policy.agent.config.memory != "none" or policy.skip.mode == "frames":
        parser.error("the policy must have no memory, and no frame skip")
    differing = []
    for bot in args.opponents:
        here = evaluate(env, policy, bot, args.games, args.seed)
        outcome, length = play_in_java(policy, bot, args.games, args.seed)
        apart = standard_errors_apart(here.outcome > 0, outcome > 0)
        print(
            f"{bot}: wins {np.mean(here.outcome > 0):.1%} here and {np.mean(outcome > 0):.1%} in Java, "
            f"{apart:.1f} standard errors apart; "
            f"mean lengths {here.length.mean():.0f} and {length.mean():.0f}, "
            f"{standard_errors_apart(here.length, length):.1f} apart",
            flush=True,
        )
        if apart > MOST_STANDARD_ERRORS:
            differing.append(bot)
    if differing:
        raise SystemExit(f"The win rates differ against {', '.join(differing)}")


if __name__ == "__main__":
    main()
