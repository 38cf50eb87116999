"""Times each original that installs, and straight after it the same cases of `jaxenv bench --all`.

    tests/oracles/install_microrts.sh && tests/oracles/install_nmmo.sh
    python -m tests.oracles.benchmark [CASE ...] [--also OTHER_PYTHON] [--out FOLDER]

This Python sweeps the batch sizes. `--also` is another that has jaxenv, as with a newer jax.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np

from jaxenv.cli import bench_results, suite
from tests.oracles import microrts_lockstep, pistonball_original
from tests.oracles.nmmo_driver import in_the_original

DROP_IN = """
from jaxenv.compat.microrts import MicroRTSGridModeVecEnv
from tests.oracles.microrts_driver import time_steps
print(time_steps(MicroRTSGridModeVecEnv(256, 0), 128, 700))
"""


@cache
def microrts(kind, *row_counts):
    return max(float(microrts_lockstep.original("time", kind, rows).split()[-1]) for rows in row_counts)


def nmmo(**fields):
    episodes = [in_the_original("nmmo_original", seed=seed, **fields) for seed in range(3)]
    return median(each["agent_steps"] / each["seconds"] for each in episodes)


def pistonball(steps=20, runs=9):
    env = pistonball_original.under_supersuit(pistonball_original.original(), 3)
    rng, rates = np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(1 + runs):
        actions, started = rng.uniform(-1, 1, (steps, 20, 1)).astype(np.float32), time.perf_counter()
        for action in actions:
            env.step(dict(zip(env.agents, action, strict=True)))
            if not env.agents:
                env.reset()
        rates.append(steps / (time.perf_counter() - started))
    return median(rates[1:])


ORIGINALS = {
    **dict.fromkeys(["microrts", "microrts_compact"], partial(microrts, "shared_memory", 256, 1024)),
    "microrts_rush": partial(microrts, "workerRushAI", 128),
    "microrts_coac": partial(microrts, "coacAI", 128),
    "microrts_mayari": partial(microrts, "mayari", 128),
    "drop_in": partial(microrts, "standard", 256),
    "nmmo_alive": partial(nmmo, IMMORTAL=True, HORIZON=64),
    "nmmo": nmmo,
    "pistonball": pistonball,
}


def output_of(*command):
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def ours(python, name):
    if name == "drop_in":
        return [{"rate": output_of(python, "-c", DROP_IN)}]
    with tempfile.TemporaryDirectory() as folder:
        sweep = [] if python == sys.executable else ["--no-sweep"]
        return output_of(python, "-m", "jaxenv", "bench", "--all", name, "--json", "--out", folder, *sweep)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[*suite.CASES, "drop_in"], metavar="CASE")
    parser.add_argument("--also", nargs="+", default=[], metavar="PYTHON")
    parser.add_argument("--out", type=Path, default=Path("bench"), metavar="FOLDER")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.cases:
        baseline = ORIGINALS[name]() if name in ORIGINALS else None
        for python in (sys.executable, *args.also):
            *_, usual = rows = ours(python, name)
            beside = (
                f"; the original {baseline:,.0f}; {usual['rate'] / baseline:.1f} times" if baseline else ""
            )
            compiled = f"; compile {usual['compile_seconds']:.1f} s" if name in suite.CASES else ""
            print(
                f"{name}, {usual.get('jax', python)}: {usual['rate']:,.0f} steps/s{beside}{compiled}",
                flush=True,
            )
            if python == sys.executable and name in suite.CASES:
                bench_results.save_case(rows, args.out)


if __name__ == "__main__":
    main()
