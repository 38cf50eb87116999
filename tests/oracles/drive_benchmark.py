"""Times converting, opening, loading and stepping data sets of several sizes, copied from some scenes."""

import argparse
import itertools
import shutil
import tempfile
import time
from pathlib import Path

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import available_cores, use_all_cores
from jaxenv.games.drive import convert_scenes


def timed(function):
    started = time.perf_counter()
    return jax.block_until_ready(function()), time.perf_counter() - started


def measure(files, count, num_envs, folder):
    (source := folder / "source").mkdir()
    for index, file in zip(range(count), itertools.cycle(files)):
        shutil.copy(file, source / f"{index:06}_{file.name}")
    _, converting = timed(lambda: convert_scenes(source, folder / "prepared", workers=available_cores()))
    env, opening = timed(lambda: jaxenv.make("drive", scenes=folder / "prepared"))
    params, loading = timed(lambda: env.params)
    size = sum(leaf.nbytes for leaf in jax.tree.leaves(params))
    speed = timing.measure(jaxenv.Batch(env, num_envs, devices=jax.devices()), jax.random.key(0), 20, 9)
    print(
        f"{count:6,} scenes: convert {converting:.1f} s, open {opening:.3f} s, load {loading:.1f} s, "
        f"{size / count / 2**20:.2f} MiB each, {speed.agent_steps_per_second:,.0f} agent steps/s"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--counts", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--num-envs", type=int, default=1024)
    args = parser.parse_args()
    use_all_cores()
    jax.devices()  # so that starting JAX is not timed
    for count in args.counts:
        with tempfile.TemporaryDirectory() as folder:
            measure(args.files, count, args.num_envs, Path(folder))
