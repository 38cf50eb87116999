"""`jaxenv bench`."""

import argparse
import json
from typing import Any

import jax

from jaxenv.cli import timing
from jaxenv.cli.options import (
    add_batch_arguments,
    add_game_command,
    available_cores,
    describe_devices,
    make_batch,
    positive,
)


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "bench", bench)
    add_batch_arguments(parser)
    parser.add_argument("--steps", type=positive, default=20, help="steps in each timed run (%(default)s)")
    parser.add_argument(
        "--runs", type=positive, default=9, help="timed runs, of which the median counts (%(default)s)"
    )
    parser.add_argument(
        "--reset-cost", action="store_true", help="also measure what auto-reset adds to a step"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def bench(args: argparse.Namespace) -> None:
    """Time the step, with auto-reset and every observation and mask written to memory."""
    batch = make_batch(args)
    result = timing.measure(batch, jax.random.key(args.seed), args.steps, args.runs, args.reset_cost)
    if args.json:
        setting = {
            "game": args.game,
            "options": args.options,
            "opponent": args.opponent,
            "num_envs": batch.num_envs,
            "steps": args.steps,
        }
        machine = {"devices": describe_devices(batch), "cpu_cores": available_cores(), "jax": jax.__version__}
        print(json.dumps({**setting, **machine, **result._asdict()}, indent=2))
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
