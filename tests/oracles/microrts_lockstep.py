"""Plays fresh random games in the original, and compares jaxenv with them on every tick.

python -m tests.oracles.microrts_lockstep [--seed N] [--rounds N] [--kinds KIND ...]
python -m tests.oracles.microrts_lockstep --store     rewrites tests/microrts/recordings
"""

import argparse
import json
import secrets
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.conformance import microrts_trace
from tests.conformance.microrts_recorded_games import COMPETITION_BOTS, RUSHES, read_games, replay_and_compare

ROOT = Path(__file__).parents[2]

# name: how it is played, fog, unit table, the share of illegal orders, and of cells that hold a unit
KINDS = {
    "legal": ("grid", False, 1, 0.0, 0.3),
    "crowded_illegal": ("grid", False, 1, 0.3, 0.6),
    "fog_illegal": ("grid", True, 1, 0.4, 0.15),
    "table_2": ("grid", False, 2, 0.1, 0.3),
    "order_lists": ("lists", False, 1, 0.1, 0.45),
    "rushes": ("bots", False, 1, 0.0, 0.2),
    "rushes_in_fog": ("bots", True, 1, 0.0, 0.13),
    "competition_bots": ("bots", False, 1, 0.0, 0.15),
}


def original_python():
    python = ROOT / ".venv-microrts" / "bin" / "python"
    if not python.exists():
        raise SystemExit("Run tests/oracles/install_microrts.sh first")
    return python


def original(*arguments):
    """Run microrts_original.py in the original's environment, and return what it prints."""
    script = Path(__file__).with_name("microrts_original.py")
    result = subprocess.run(
        [original_python(), script, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise SystemExit(result.stderr)
    return result.stdout


def file_name(kind):
    return f"{kind}.jsonl.gz" if KINDS[kind][0] == "bots" else f"{kind}.npz"


def record(kind, path, **settings):
    mode, fog, unit_table, unmasked, fill = KINDS[kind]
    settings |= {"fog": fog, "unit_table": unit_table, "unmasked": unmasked, "fill": fill}
    original(mode, path, json.dumps({**settings, "competition": kind == "competition_bots"}))


def compare(kind, path):
    if path.suffix == ".npz":
        microrts_trace.replay_and_compare(path)
    else:
        replay_and_compare(
            read_games(path), RUSHES | COMPETITION_BOTS, fog="stale" if KINDS[kind][1] else "off"
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--store", action="store_true")
    args = parser.parse_args()
    if args.store:
        for kind in args.kinds:
            size = {"width": 8, "height": 6, "games": 2, "steps": 320}
            if KINDS[kind][0] == "bots":
                size = {"width": 14, "height": 9, "games": 10, "steps": 600}
            record(
                kind,
                ROOT / "tests" / "microrts" / "recordings" / file_name(kind),
                seed=1,
                max_steps=270,
                **size,
            )
        return
    rng = np.random.default_rng(args.seed)
    for kind in args.kinds * args.rounds:
        width, height, seed = rng.integers([2, 2, 0], [17, 17, 10**6]).tolist()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, file_name(kind))
            record(kind, path, seed=seed, width=width, height=height, games=12, steps=600, max_steps=400)
            print(
                f"--seed {args.seed}: {kind}, 12 games of {width}x{height}, 600 steps", end=": ", flush=True
            )
            compare(kind, path)
        print("equal on every tick")


if __name__ == "__main__":
    main()
