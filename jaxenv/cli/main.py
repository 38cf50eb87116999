"""Argument parsing, and turning errors into one line."""

import argparse
import os
import sys
from collections.abc import Sequence

import jaxenv
from jaxenv.cli import bench, check, convert, describe, evaluate, run, tournament, train, watch
from jaxenv.cli.options import game_options, use_all_cores
from jaxenv.kit import user_path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxenv", description=jaxenv.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=jaxenv.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (describe, run, bench, check, train, evaluate, watch, tournament, convert):
        module.add_commands(commands)
    return parser


def _game_or_run(args: argparse.Namespace) -> str | None:
    """What the command's free options belong to. A URL in its place is refused."""
    given = vars(args)
    games = given["games"] if isinstance(given.get("games"), list) else []  # elsewhere it is a number
    name: str | None = given.get("game") or given.get("run") or next(iter(games), None)
    if name:
        user_path(name)
    return name


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if rest and "takes_options" not in args:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        use_all_cores()
        args.option_words = rest
        args.options = game_options(rest, _game_or_run(args))
        args.command(args)
    except BrokenPipeError:
        # The reader has gone, as with `| head`; the flush at exit must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, OSError) as error:
        print(f"jaxenv: {error}", file=sys.stderr)
        return 2
    except FloatingPointError as error:
        print(f"jaxenv: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print("jaxenv: interrupted", *interrupt.args, sep="; ", file=sys.stderr)
        return 130
    return 0
