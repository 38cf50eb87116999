"""Argument parsing, and turning errors into one line."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence

import jaxenv
from jaxenv.cli import bench, check, convert, describe, evaluate, plot, run, tournament, train, watch
from jaxenv.cli.imports import import_user_code
from jaxenv.cli.options import game_options, use_all_cores
from jaxenv.kit import user_path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxenv", description=jaxenv.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=jaxenv.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (describe, run, bench, check, train, evaluate, plot, watch, tournament, convert):
        module.add_commands(commands)
    for each in (parser, *commands.choices.values()):
        _add_common_arguments(each)  # for --help alone, since `main` has taken them off the line
    return parser


def _add_common_arguments(parser: argparse.ArgumentParser) -> None:
    common = parser.add_argument_group("on every command")
    common.add_argument(
        "--import",
        action="append",
        default=[],
        dest="imports",
        metavar="FILE_OR_MODULE",
        help="first run this code, which registers your own games, bots and so on; may be repeated",
    )
    common.add_argument("--debug", action="store_true", help="show an error's traceback")


def _game_or_run(args: argparse.Namespace) -> str | None:
    """What the command's free options belong to. A URL in its place is refused."""
    given = vars(args)
    games = given["games"] if isinstance(given.get("games"), list) else []  # elsewhere it is a number
    name: str | None = given.get("game") or given.get("run") or next(iter(games), None)
    if name:
        user_path(name)
    return name


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, or else the process's own, and return its exit status."""
    common_parser = argparse.ArgumentParser(prog="jaxenv", add_help=False, allow_abbrev=False)
    _add_common_arguments(common_parser)
    common, words = common_parser.parse_known_args(argv)

    parser = _parser()
    args, rest = parser.parse_known_args(words)
    if rest and "takes_options" not in args:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")

    def report(message: object) -> None:
        if common.debug:
            traceback.print_exc()
        print(f"jaxenv: {message}", file=sys.stderr)

    try:
        use_all_cores()  # first, because a user's code may start JAX
        for target in common.imports:
            import_user_code(target)
        args.imports = common.imports
        args.option_words = rest
        args.options = game_options(rest, _game_or_run(args))
        args.command(args)
    except BrokenPipeError:
        # The reader has gone, as with `| head`; the flush at exit must not complain either.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, TypeError, OSError) as error:
        report(error)
        return 2
    except FloatingPointError as error:
        report(error)
        return 1
    except KeyboardInterrupt as interrupt:
        report("; ".join(map(str, ["interrupted", *interrupt.args])))
        return 130
    return 0
