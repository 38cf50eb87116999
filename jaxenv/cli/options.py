"""What the commands share: game options, and the choice of devices."""

import argparse
import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

import jaxenv
from jaxenv.core import specs
from jaxenv.core.sharding import devices_for
from jaxenv.kit import user_path
from jaxenv.training.runs.baselines import run_path
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.loading import find_player
from jaxenv.training.runs.option_types import game_option_types, typed_values

MOST_PLAYERS_LISTED = 4

_OPTIONS_HELP = (
    "Any other --name VALUE is an option of the game, as in --max-steps 500. Several values make a list. "
    "`jaxenv spec GAME` shows the options."
)


def add_command(
    commands: Any, name: str, command: Callable[[argparse.Namespace], None], options_help: str
) -> argparse.ArgumentParser:
    """A subcommand that also takes any `--name VALUE`. Its help is the docstring of `command`."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=command.__doc__, description=command.__doc__, epilog=options_help, allow_abbrev=False
    )
    parser.set_defaults(command=command, takes_options=True)
    return parser


def add_game_command(
    commands: Any, name: str, command: Callable[[argparse.Namespace], None], **game: Any
) -> argparse.ArgumentParser:
    parser = add_command(commands, name, command, _OPTIONS_HELP)
    parser.add_argument("game", **{"metavar": "GAME", **game})
    return parser


def add_batch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--num-envs",
        type=positive,
        help="games played at once (4096, or fewer if their observations pass 1 GiB)",
    )
    parser.add_argument("--opponent", nargs="+", metavar="BOT", help="hand every seat but the first to these")
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**32:
        raise argparse.ArgumentTypeError(f"must be from 0 to {2**32 - 1}, not {text}")
    return int(text)


def output_path(text: str) -> Path:
    """Checked before the run, so that a typo does not cost its result."""
    try:
        path = user_path(text)
    except ValueError as error:  # whose message argparse would hide
        raise argparse.ArgumentTypeError(str(error)) from None
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} must be a file in a folder that exists")
    return path


def option_words(words: Sequence[str]) -> dict[str, list[str]]:
    """The words that follow each `--name`."""
    given: dict[str, list[str]] = {}
    name = None
    for word in words:
        if word.startswith("--"):
            flag, *inline = word[2:].split("=", 1)
            name = flag.replace("-", "_")
            given.setdefault(name, []).extend(inline)
        elif name is None:
            raise ValueError(f"Unexpected {word!r}: options come last, as --name VALUE")
        else:
            given[name].append(word)
    without_value = [name for name, values in given.items() if not values]
    if without_value:
        raise ValueError(f"--{without_value[0].replace('_', '-')} needs a value")
    return given


def game_options(words: Sequence[str], game: str | None = None) -> dict[str, Any]:
    """`--name value ...` as keyword arguments for `game`, which is a game's name or a run's folder.

    A value is read as a Python literal if it is one, unless the game declares text or a path for the option.
    """
    given = option_words(words)
    if given and game and game not in jaxenv.registered() and run_path(game).is_dir():
        game = Checkpoint.open(game).config.game.name
    return typed_values(given, game_option_types(game) if given else {})


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_all_cores() -> None:
    """One CPU device for each core, because a single one leaves most cores idle."""
    if "JAX_NUM_CPU_DEVICES" not in os.environ:
        with contextlib.suppress(RuntimeError):  # a program that calls `main` may have started JAX
            jax.config.update("jax_num_cpu_devices", available_cores())


def make_batch(args: argparse.Namespace) -> jaxenv.Batch:
    """The batch that `add_batch_arguments` describes."""
    env = jaxenv.make(args.game, **args.options)
    if args.opponent:
        env = jaxenv.Opponents(env, [find_player(env, name) for name in args.opponent])
    num_envs = args.num_envs or _default_num_envs(env)
    return jaxenv.Batch(env, num_envs, devices=devices_for(num_envs))


def _default_num_envs(env: jaxenv.Environment) -> int:
    leaves = jax.tree.leaves(specs.abstract(env.observation_spec, env.num_players))
    fitting = 2**30 // sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)
    return min(4096, 2 ** max(fitting.bit_length() - 1, 0))


def describe_devices(batch: jaxenv.Batch) -> str:
    devices = batch.devices or jax.local_devices()[:1]
    return f"{len(devices)} x {devices[0].device_kind}"
