"""Times the original and jaxenv one after the other, on 16x16 self-play.

python -m tests.oracles.microrts_benchmark
"""

import json
import subprocess
import sys

from tests.oracles.microrts_lockstep import original


def bench(*options):
    command = [sys.executable, "-m", "jaxenv", "bench", "microrts", "--json", *options]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    rates = {rows: float(original("time", rows).split()[-1]) for rows in (256, 1024)}
    for rows, rate in rates.items():
        print(f"gym-microrts 0.6.0, shared-memory class, {rows} rows: {rate:,.0f} game ticks/s")
    for observation in ("planes", "compact"):
        result = bench("--observation", observation, "--reset-cost")
        print(
            f"jaxenv {observation}, {result['num_envs']} games on {result['devices']}, jax {result['jax']}: "
            f"{result['steps_per_second']:,.0f} game ticks/s, "
            f"{result['steps_per_second'] / max(rates.values()):.1f} times the original's best; "
            f"compile {result['compile_seconds']:.1f} s, auto-reset {result['reset_cost']:+.1%}"
        )


if __name__ == "__main__":
    main()
