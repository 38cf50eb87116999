"""Counts what a step or an update executes on a GPU that need not be there: kernels, waits and bytes.

    pip install --no-deps jax-cuda13-pjrt jax-cuda13-plugin nvidia-cuda-nvcc nvidia-nvvm
    JAX_PLATFORMS=cpu python -m tests.gpu_cost SPEC [CASE ...]

The plug-in's version must be jax's. SPEC describes the card: in XLA's source it is
xla/backends/gpu/target_config/specs/h100_sxm.txtpb. A CASE is one of `jaxenv bench --all`, or a recipe, whose
update is counted. The loops' turns come from playing on the CPU, and the rest from the compiled program.
"""

import argparse
import pickle
import time
from collections import Counter, defaultdict
from pathlib import Path

import jax
from jax.experimental import topologies

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.suite import CASES, available_cases
from jaxenv.kit import code_path
from jaxenv.training.runs.assembly import make_trainer
from jaxenv.training.runs.config_file import load_config
from jaxenv.training.runs.repeatability import REPEATABLE_GPU_OPTIONS
from tests.gpu_cost.loops import Labelled
from tests.gpu_cost.program import Program
from tests.gpu_cost.steps import KEY, count_steps, count_updates, step_of


def compiled_for(device, function, *arguments, donated, options=None):
    placed = jax.sharding.SingleDeviceSharding(device)
    abstract = jax.tree.map(
        lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, sharding=placed), arguments
    )
    with code_path(accelerator=True):
        return jax.jit(Labelled(function), donate_argnums=donated).lower(*abstract).compile(options)


def positions_of(name, env, args):
    """Playing whole games takes a while, so `--keep` holds on to their positions."""
    path = args.keep and args.keep / f"{name}.{args.played_slots}.positions"
    if path and path.exists():
        return pickle.loads(path.read_bytes())
    positions = timing.spread_positions(env, KEY, args.played_slots)
    if path:
        path.write_bytes(pickle.dumps(positions))
    return positions


def of_step(name, device, args):
    env = CASES[name].make()
    counted = count_steps(env, args.played_slots, args.steps, positions_of(name, env, args))
    batch = jaxenv.Batch(env, args.slots)
    state, ts = jax.eval_shape(batch.reset, KEY)
    arguments = state, ts.obs, jax.eval_shape(batch.sample_action, KEY, ts), batch.params
    return counted, lambda: compiled_for(device, step_of(batch), *arguments, donated=(0, 1))


def of_update(name, device, args):
    def trainer(slots):
        with code_path(accelerator=True):
            return make_trainer(load_config(name, {"ppo.num_envs": slots}))

    counted, ppo = count_updates(trainer(args.played_slots), 1), trainer(args.slots)
    arguments = jax.eval_shape(ppo.init, KEY), ppo.batch.params
    return counted, lambda: compiled_for(
        device, ppo.update, *arguments, donated=0, options=REPEATABLE_GPU_OPTIONS
    )


def print_report(events, largest):
    totals = defaultdict(Counter)
    for event in events:
        cost = {"kernels": 1, "MB": event.bytes_moved / 1e6} if event.kernel else {"waits": 1}
        for loop in ("all", event.loop):
            totals[loop].update({name: event.times * amount for name, amount in cost.items()})
    print(f"{'':56}{'kernels':>10}{'waits':>10}{'MB':>10}")
    for loop, total in sorted(totals.items(), key=lambda item: -item[1]["kernels"])[: 1 + largest]:
        print(f"{loop:56}{total['kernels']:10,.0f}{total['waits']:10,.1f}{total['MB']:10,.0f}")
    for event in sorted(events, key=lambda event: -event.times * event.bytes_moved)[:largest]:
        moved = event.times * event.bytes_moved / 1e6
        print(f"{moved:10,.0f} MB in {event.times:.1f} of {event.kernel.name} {event.kernel.shape[:60]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("spec", type=Path)
    parser.add_argument("cases", nargs="*", default=available_cases(), metavar="CASE")
    parser.add_argument("--slots", type=int, default=4096)
    parser.add_argument(
        "--played-slots", type=int, help="count the turns in a smaller batch, which is sooner"
    )
    parser.add_argument("--steps", type=int, default=20, help="over which the turns are averaged")
    parser.add_argument("--largest", type=int, default=8, help="how many loops and kernels to list")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="for the positions and the programs' text"
    )
    args = parser.parse_args()
    args.played_slots = args.played_slots or args.slots
    if args.keep:
        args.keep.mkdir(exist_ok=True)
    jax.devices()  # loads the plug-in
    card = topologies.get_topology_desc(
        platform="cuda", target_config=args.spec.read_text(), topology="1x1x1"
    )
    for name in args.cases:
        counted, compile_program = (of_step if name in CASES else of_update)(name, card.devices[0], args)
        started = time.perf_counter()
        text = compile_program().as_text()
        print(
            f"\n{name}, {args.slots:,} slots, with the turns of {args.played_slots:,}; jax {jax.__version__}"
        )
        print(f"Traced and compiled in {time.perf_counter() - started:.0f} s")
        if args.keep:
            (args.keep / f"{name}.txt").write_text(text)
        print_report(list(Program(text).events(counted.mean_turns)), args.largest)


if __name__ == "__main__":
    main()
