"""`jaxenv train`."""

import argparse
from pathlib import Path
from typing import Any

import jax

from jaxenv import training
from jaxenv.cli.hosts import join, join_job
from jaxenv.cli.options import add_command, positive

_OVERRIDES_HELP = (
    "Any other --name VALUE overrides the config, as in --seed 3 --ppo.learning_rate 1e-3 "
    "--league.opponents worker_rush light_rush."
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train, _OVERRIDES_HELP)
    built_in = ", ".join(training.built_in_configs())
    parser.add_argument("config", metavar="CONFIG", help=f"a TOML file, or one of {built_in}")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="a new or empty folder")
    parser.add_argument("--resume", action="store_true", help="go on from RUN's latest checkpoint, if any")
    hosts = parser.add_argument_group("several hosts", "Start the same command on each of them.")
    hosts.add_argument(
        "--distributed", action="store_true", help="take the three below from Slurm or Open MPI"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    hosts.add_argument("--num-processes", type=positive, metavar="N")
    hosts.add_argument("--process-id", type=int, metavar="I", help="from 0 to N - 1")


def train(args: argparse.Namespace) -> None:
    """Train a policy with PPO, into a folder of checkpoints, metrics and pictures."""
    config = training.load_config(args.config, args.options)
    _join_other_hosts(args)
    training.train(config, args.out, resume=args.resume)
    if jax.process_index() == 0:
        print(f"Saved {args.out}")


def _join_other_hosts(args: argparse.Namespace) -> None:
    given = args.coordinator, args.num_processes, args.process_id
    if args.distributed:
        join_job(*given)
    elif given != (None, None, None):
        join(*given)
