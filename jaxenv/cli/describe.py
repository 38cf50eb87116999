"""`jaxenv list` and `jaxenv spec`."""

import argparse
import dataclasses
import inspect

import jax

import jaxenv
from jaxenv.cli.options import add_game_command
from jaxenv.core.bots import bot_names
from jaxenv.core.registry import factory_of


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `list` and `spec` to the command's parser."""
    commands.add_parser("list", help=list_games.__doc__).set_defaults(command=list_games)
    add_game_command(commands, "spec", show_spec)


def list_games(args: argparse.Namespace) -> None:
    """List the games."""
    for name in jaxenv.registered():
        summary = (inspect.getdoc(factory_of(name)) or "").partition("\n")[0]
        print(f"{name:11} {summary}")


def show_spec(args: argparse.Namespace) -> None:
    """Show a game's options, and the shapes of one player's observation and action."""
    env = jaxenv.make(args.game, **args.options)
    players = "1 player" if env.num_players == 1 else f"{env.num_players} players"
    print(f"{args.game}, version {env.version}: {players}\n\nOptions")
    for field in dataclasses.fields(env):
        if field.init:  # the others follow from the options
            print(f"  --{field.name.replace('_', '-'):24}{getattr(env, field.name)!r}")
    print(f"\nBots\n  {', '.join(bot_names(env))}\n\nSpecs")
    for name in ("observation", "action", "action_mask", "global_observation"):
        for path, spec in jax.tree.leaves_with_path(getattr(env, f"{name}_spec")):
            print(f"  {name + jax.tree_util.keystr(path):33} {spec}")
