"""`jaxenv train`."""

import argparse
import shlex
from typing import Any

from jaxenv import training
from jaxenv.cli.hosts import join, join_job
from jaxenv.cli.options import add_command, option_words, positive, seed
from jaxenv.kit import user_path
from jaxenv.training.runner.run import EarlyStop
from jaxenv.training.runs.checkpoints import saved_checkpoints
from jaxenv.training.runs.config_file import typed_overrides
from jaxenv.training.runs.processes import is_first_process
from jaxenv.training.runs.seeds import seed_folder

_OVERRIDES_HELP = (
    "Any other --name VALUE overrides the config, as in --seed 3 --ppo.learning_rate 1e-3 "
    "--league.opponents worker_rush light_rush."
)


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "train", train, _OVERRIDES_HELP)
    built_in = ", ".join(training.built_in_configs())
    parser.add_argument("config", metavar="CONFIG", help=f"a TOML file, or one of {built_in}")
    parser.add_argument("--out", required=True, metavar="RUN", help="a new or empty folder")
    parser.add_argument(
        "--resume", action="store_true", help="go on from RUN's last whole checkpoint, if any"
    )
    parser.add_argument("--init", metavar="RUN", help="start from this run's weights")
    parser.add_argument(
        "--seeds", nargs="+", type=seed, metavar="SEED", help="train each in turn, into RUN/seed-N"
    )
    hosts = parser.add_argument_group("several hosts", "Start the same command on each of them.")
    hosts.add_argument(
        "--distributed", action="store_true", help="take the three below from Slurm or Open MPI"
    )
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    hosts.add_argument("--num-processes", type=positive, metavar="N")
    hosts.add_argument("--process-id", type=int, metavar="I", help="from 0 to N - 1")


def train(args: argparse.Namespace) -> None:
    """Train a policy, into a folder of checkpoints, metrics and pictures."""
    run = user_path(args.out)
    overrides = typed_overrides(args.config, option_words(args.option_words))
    config = training.load_config(
        args.config, overrides | ({"init": args.init} if args.init is not None else {})
    )
    runs = {run: config}
    if args.seeds:
        if "seed" in overrides or len(set(args.seeds)) < len(args.seeds):
            raise ValueError("--seeds takes each seed once, and takes the place of --seed")
        if saved_checkpoints(run):
            raise ValueError(f"{run} holds a run of its own; choose another folder for --seeds")
        runs = {seed_folder(run, each): config.model_copy(update={"seed": each}) for each in args.seeds}
    _join_other_hosts(args)
    for folder, own_config in runs.items():
        early_stops: list[EarlyStop] = []
        training.train(own_config, folder, resume=args.resume, on_early_stop=early_stops.append)
        if is_first_process():
            print(f"Saved {folder}")
            for stop in early_stops:
                print(f"{stop} To go on:\n    {_command_to_go_on(args, stop.minutes_to_go_on)}")


def _command_to_go_on(args: argparse.Namespace, max_minutes: int) -> str:
    """This process's command, with --resume and a higher time limit."""
    words = ["jaxenv", "train", args.config, "--out", args.out, "--resume"]
    for target in args.imports:
        words += ["--import", target]
    if args.distributed:
        words.append("--distributed")
    if args.seeds:
        words += ["--seeds", *map(str, args.seeds)]
    for name in ("init", "coordinator", "num_processes", "process_id"):
        if getattr(args, name) is not None:
            words += [f"--{name.replace('_', '-')}", str(getattr(args, name))]
    for name, given in option_words(args.option_words).items():
        if name.lower() != "run.max_minutes":
            words += [f"--{name}", *given]
    return shlex.join([*words, "--run.max_minutes", str(max_minutes)])


def _join_other_hosts(args: argparse.Namespace) -> None:
    given = args.coordinator, args.num_processes, args.process_id
    if args.distributed:
        join_job(*given)
    elif given != (None, None, None):
        join(*given)
