"""The measurements. Each runs in a process of its own, so that none inherits another's memory or code.

python -m tests.figures.parts KIND SUBJECT    # prints the result as JSON
"""

import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import available_cores, use_all_cores
from jaxenv.cli.training_timing import measure_training
from jaxenv.compat.microrts import MicroRTSGridModeVecEnv
from jaxenv.core.sharding import devices_for
from jaxenv.games.drive import convert_scenes
from jaxenv.training import load_config
from jaxenv.training.runs.assembly import make_trainer
from tests.figures import cases
from tests.oracles.microrts_driver import time_steps

RUNS = 9
STEPS = 20
STEPS_WHEN_LARGER = 4
UNTIMED_UPDATES = 10  # so that the games are no longer all at their start


def all_parts():
    """Each part's kind and subject. An original comes just before the first row that is compared with it."""
    parts = []
    for name, row in cases.SPEED.items():
        if row.original and cases.ORIGINALS[row.original].measure:
            parts.append(("original", row.original))
        parts.append(("speed", name))
    parts += [("original", "standard"), ("drop_in", str(cases.DROP_IN_GAMES))]
    parts += [("larger_game", name) for name in cases.LARGER_GAMES]
    parts += [("data_set", str(size)) for size in cases.DATA_SET_SIZES]
    parts += [("training", recipe) for recipe in cases.RECIPES]
    return list(dict.fromkeys(parts))


def _time_batches(case, steps_by_size, with_reset_cost=False):
    """A measurement for each batch size, all from the same positions."""
    env, key = case.make(), jax.random.key(0)
    positions = timing.spread_positions(env, key, case.num_envs)
    results = {}
    for size, steps in steps_by_size.items():
        batch = jaxenv.Batch(env, size, devices=devices_for(size))
        options = {"with_reset_cost": with_reset_cost and size == case.num_envs, "positions": positions}
        result = timing.measure(batch, key, steps, RUNS, **options)
        rate = result.agent_steps_per_second if case.counts_agents else result.steps_per_second
        results[size] = {"rate": rate, **result._asdict()}
    return results


def original(name):
    return {"rate": cases.ORIGINALS[name].measure()}


def speed(name):
    row = cases.SPEED[name]
    usual = row.case.num_envs
    steps_by_size = {usual: STEPS}  # first, so that nothing has been traced before its compile is timed
    if row.is_plotted:
        steps_by_size |= {usual // 4: STEPS, usual // 16: STEPS}
    if row.with_larger_batch:
        steps_by_size[10 * usual] = STEPS_WHEN_LARGER
    return _time_batches(row.case, steps_by_size, row.with_reset_cost)


def drop_in(games):
    return {"rate": time_steps(MicroRTSGridModeVecEnv(2 * int(games), 0), int(games), 700)}


def larger_game(name):
    case = cases.LARGER_GAMES[name]
    return _time_batches(case, {case.num_envs: STEPS_WHEN_LARGER})[case.num_envs]


def data_set(size):
    """Converts, opens and loads this many copies of the Waymo scenes."""
    jax.devices()  # so that starting JAX is not timed
    with tempfile.TemporaryDirectory() as folder:
        source, prepared = Path(folder, "source"), Path(folder, "prepared")
        source.mkdir()
        for index, file in zip(range(int(size)), itertools.cycle(cases.waymo_scenes())):
            shutil.copy(file, source / f"{index:06}_{file.name}")
        _, converting = timing.timed(lambda: convert_scenes(source, prepared, workers=available_cores()))
        env, opening = timing.timed(lambda: jaxenv.make("drive", scenes=prepared))
        params, loading = timing.timed(lambda: env.params)
    memory_bytes = sum(leaf.nbytes for leaf in jax.tree.leaves(params))
    return {"converting": converting, "opening": opening, "loading": loading, "memory_bytes": memory_bytes}


def training(recipe):
    """It starts from the baseline, because the cost of a game depends on how it is played."""
    config = load_config(recipe, {"init": f"baseline:{recipe}"})
    trainer = make_trainer(config, devices_for(config.ppo.num_envs))
    params = trainer.batch.params
    state = trainer.init(jax.random.key(0), params)
    for _ in range(UNTIMED_UPDATES):
        state, _ = trainer.update(state, params)
    return measure_training(trainer, state, params, RUNS)._asdict()


KINDS = {part.__name__: part for part in (original, speed, drop_in, larger_game, data_set, training)}

if __name__ == "__main__":
    kind, subject = sys.argv[1:]
    if kind != "drop_in":  # which a script uses as it finds JAX, with one device
        use_all_cores()
    print(json.dumps(KINDS[kind](subject)))
