"""Times the original and jaxenv one after the other, on 16x16.

python -m tests.oracles.microrts_benchmark [self_play] [rushes] [drop_in]
"""

import json
import subprocess
import sys

from jaxenv.compat.microrts import MicroRTSGridModeVecEnv
from tests.oracles.microrts_driver import time_steps
from tests.oracles.microrts_lockstep import original


def bench(*options):
    command = [sys.executable, "-m", "jaxenv", "bench", "microrts", "--json", *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def best_of_original(kind, *row_counts):
    rates = [float(original("time", kind, rows).split()[-1]) for rows in row_counts]
    print(f"gym-microrts 0.6.0, {kind}, rows {row_counts}: {[round(rate) for rate in rates]} game ticks/s")
    return max(rates)


def report(name, result, baseline):
    rate, reset_cost = result["steps_per_second"], result["reset_cost"]
    print(
        f"jaxenv {name}, {result['num_envs']} games on {result['devices']}, jax {result['jax']}: "
        f"{rate:,.0f} game ticks/s, {rate / baseline:.1f} times the original; "
        f"compile {result['compile_seconds']:.1f} s"
        + ("" if reset_cost is None else f", auto-reset {reset_cost:+.1%}")
    )


def self_play():
    baseline = best_of_original("shared_memory", 256, 1024)
    for observation in ("planes", "compact"):
        report(observation, bench("--observation", observation, "--reset-cost"), baseline)


def rushes():
    for theirs, ours in (("workerRushAI", "worker_rush"), ("lightRushAI", "light_rush")):
        baseline = best_of_original(theirs, 128)
        report(f"against {ours}", bench("--opponent", ours), baseline)


def drop_in():
    baseline = best_of_original("standard", 256)
    rate = time_steps(MicroRTSGridModeVecEnv(256, 0), 128, 700)
    print(f"jaxenv drop-in, 256 rows: {rate:,.0f} game ticks/s, {rate / baseline:.1f} times the original")


def main():
    parts = {part.__name__: part for part in (self_play, rushes, drop_in)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
