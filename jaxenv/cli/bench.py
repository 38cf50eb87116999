"""`jaxenv bench`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import jax

import jaxenv
from jaxenv.cli import bench_results, suite, timing
from jaxenv.cli.options import (
    add_batch_arguments,
    add_game_command,
    available_cores,
    describe_devices,
    make_batch,
    positive,
)
from jaxenv.cli.training_timing import measure_training
from jaxenv.core.sharding import devices_for
from jaxenv.kit import user_path
from jaxenv.training.algorithms.registry import BUILT_IN_ALGORITHMS
from jaxenv.training.runs.assembly import make_trainer
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.snapshots import load_snapshot


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "bench", bench, metavar="GAME_OR_RUN", nargs="?")
    add_batch_arguments(parser)
    parser.add_argument("--steps", type=positive, default=20, help="steps in each timed run (%(default)s)")
    parser.add_argument(
        "--runs", type=positive, default=9, help="timed runs, of which the median counts (%(default)s)"
    )
    parser.add_argument(
        "--reset-cost", action="store_true", help="also measure what auto-reset adds to a step"
    )
    parser.add_argument(
        "--no-last-obs", action="store_true", help="write the rows of padding and of the dead on every step"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    every = parser.add_argument_group("the standard cases")
    every.add_argument(
        "--all",
        nargs="*",
        choices=suite.CASES,
        metavar="CASE",
        help=f"all, or some of {', '.join(suite.CASES)}",
    )
    every.add_argument("--out", metavar="FOLDER", help="for bench.md, .png and .json (bench)")
    every.add_argument("--no-sweep", action="store_true", help="time each case at its usual batch size only")


def bench(args: argparse.Namespace) -> None:
    """Time the step, with auto-reset and every observation and mask written to memory, or a run's updates."""
    if args.all is not None:
        _bench_all(args)
        return
    if args.game is None or args.out or args.no_sweep:
        raise ValueError("bench needs a game, a run's folder or --all; --out and --no-sweep go with --all")
    if args.game not in jaxenv.registered() and Path(args.game).is_dir():
        _bench_training(args)
        return
    batch = make_batch(args)
    method = {"with_reset_cost": args.reset_cost, "with_last_obs": not args.no_last_obs}
    result = timing.measure(batch, jax.random.key(args.seed), args.steps, args.runs, **method)
    if args.json:
        setting = {
            "game": args.game,
            "options": args.options,
            "opponent": args.opponent,
            "num_envs": batch.num_envs,
            "steps": args.steps,
        }
        print(json.dumps({**setting, **_machine(batch), **result._asdict()}, indent=2))
        return
    print(f"{args.game}: {batch.num_envs:,} games on {describe_devices(batch)}, jax {jax.__version__}")
    spread = f"{min(result.runs):,.0f} to {max(result.runs):,.0f}"
    print(f"{result.steps_per_second:12,.0f} game steps/s (median; {spread})")
    print(f"{result.agent_steps_per_second:12,.0f} agent steps/s")
    print(f"{result.episodes_ended:12,} episodes ended while timing")
    print(f"{result.compile_seconds:12.1f} s to trace and compile the step")
    print(f"{result.memory_bytes / 2**20:12,.0f} MiB of arrays")
    if result.reset_cost is not None:
        print(f"{result.reset_cost:12.1%} added by auto-reset")


def _bench_all(args: argparse.Namespace) -> None:
    if args.game or args.options or args.opponent or args.num_envs or args.reset_cost or args.no_last_obs:
        raise ValueError("--all fixes its own games, opponents, batch sizes and method")
    folder = user_path(args.out or "bench")
    bench_results.prepare_folder(folder)
    sweep = not args.no_sweep
    setting = bench_results.present_setting(args.steps, args.runs, args.seed, sweep)
    measured: list[bench_results.Row] = []
    saved: list[bench_results.Row] = []
    for name in dict.fromkeys(args.all or suite.available_cases()):
        rows = []
        for row in suite.measure_case(name, jax.random.key(args.seed), args.steps, args.runs, sweep):
            print(
                f"{name}, {row['num_envs']:,} games: {row['rate']:,.0f} steps/s", file=sys.stderr, flush=True
            )
            rows.append({**row, "format_version": bench_results.FORMAT_VERSION, "setting": setting})
            saved = bench_results.save_case(rows, folder)  # at once, so that Ctrl-C loses nothing
        measured += rows
    if not measured:
        raise ValueError("No batch fitted into the device's memory")
    print(
        json.dumps(measured, indent=2)
        if args.json
        else f"{bench_results.as_tables(saved)}\nSaved in {folder}"
    )


def _bench_training(args: argparse.Namespace) -> None:
    if args.options or args.opponent or args.reset_cost or args.no_last_obs:
        raise ValueError("A run fixes its own game and opponents, and takes only --runs and --json")
    checkpoint = Checkpoint.open(args.game)
    config = checkpoint.config.model_copy(update={"init": None})
    if config.algorithm not in BUILT_IN_ALGORITHMS:
        raise ValueError("bench takes apart only ppo and clone; this run's speed is in its metrics.csv")
    ppo = make_trainer(config, devices_for(config.ppo.num_envs))
    snapshot = load_snapshot(checkpoint, ppo)
    result = measure_training(ppo, snapshot.state, snapshot.params, args.runs)
    if args.json:
        print(json.dumps({"run": args.game, **_machine(ppo.batch), **result._asdict()}, indent=2))
        return
    print(
        f"{args.game}: {ppo.batch.num_envs:,} games on {describe_devices(ppo.batch)}, jax {jax.__version__}"
    )
    print(f"{result.steps_per_second:12,.0f} training steps/s")
    print(f"{result.ticks_per_second:12,.0f} game ticks/s")
    print(f"{result.environment_share:12.0%} of the time in the environment, with its opponents")
    print(f"{result.acting_share:12.0%} choosing actions")
    print(f"{result.learning_share:12.0%} learning")


def _machine(batch: jaxenv.Batch) -> dict[str, Any]:
    return {"devices": describe_devices(batch), "cpu_cores": available_cores(), "jax": jax.__version__}
