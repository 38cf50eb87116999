"""`jaxenv watch`."""

import argparse
import sys
import warnings
from typing import Any

import numpy as np

import jaxenv
from jaxenv import viewer
from jaxenv.cli.options import MOST_PLAYERS_LISTED, add_game_command, output_path, positive, seed
from jaxenv.games import BUILT_IN
from jaxenv.kit import require_int, user_path
from jaxenv.kit.outputs import GIF, require_distinct, require_replaceable
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.loading import find_player, make_game
from jaxenv.viewer.archive import REPLAY
from jaxenv.viewer.page import MAX_FRAMES, PAGE

_KIND_OF_SUFFIX = {".html": PAGE, ".htm": PAGE, ".gif": GIF}


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "watch", watch, metavar="GAME_RUN_OR_REPLAY")
    parser.add_argument(
        "--players", nargs="+", metavar="NAME", help="a bot or a run for each seat, for each team, or for all"
    )
    parser.add_argument("--opponent", metavar="NAME", help="a bot or a run for every team but the first")
    parser.add_argument(
        "--out", type=output_path, default="watch.html", metavar="FILE", help=".html or .gif (%(default)s)"
    )
    parser.add_argument("--save-replay", type=output_path, metavar="FILE", help="also keep the replay")
    parser.add_argument("--max-frames", type=positive, default=MAX_FRAMES, help="(%(default)s)")
    parser.add_argument("--seed", type=seed, help="(0)")


def watch(args: argparse.Namespace) -> None:
    """Play a game's bots, a trained run or a saved replay into a web page or a GIF."""
    kind = _KIND_OF_SUFFIX.get(args.out.suffix.lower())
    if kind is None:
        raise ValueError(f"--out must end in .html or .gif, unlike {args.out}")
    require_int("--max-frames", args.max_frames, 2)
    watched = None if args.game in jaxenv.registered() else user_path(args.game)
    require_distinct({"What is watched": watched, "--out": args.out, "--save-replay": args.save_replay})
    require_replaceable(args.out, kind)
    if args.save_replay:
        require_replaceable(args.save_replay, REPLAY)

    replay = _replay(args)
    if args.save_replay:
        replay.save(args.save_replay)
    with warnings.catch_warnings(action="ignore", category=viewer.DriftWarning):  # it gets a plain line below
        if kind is GIF:
            viewer.save_gif((frame for _, frame in viewer.frames(replay, args.max_frames)), args.out)
        else:
            viewer.save_html(replay, args.out, args.max_frames)
    if replay.drift:
        print(f"jaxenv: {args.game}: {replay.drift.message}", file=sys.stderr)
    print(f"{replay.steps:,} steps; returns: {_returns(replay)}\nSaved {args.out}")


def _returns(replay: viewer.Replay) -> str:
    """Each player's, or in a crowd the mean of those who share a name."""
    if len(replay.players) <= MOST_PLAYERS_LISTED:
        return ", ".join(
            f"{name} {value:.6g}" for name, value in zip(replay.players, replay.returns, strict=True)
        )
    means = {name: replay.returns[np.equal(replay.players, name)].mean() for name in replay.players}
    return ", ".join(f"{name} {mean:.6g} on average" for name, mean in means.items())


def _replay(args: argparse.Namespace) -> viewer.Replay:
    path = user_path(args.game)
    if args.game in jaxenv.registered() or not (path.exists() or path.suffix or len(path.parts) > 1):
        env = jaxenv.make(args.game, **args.options)
        names = args.players or [BUILT_IN[args.game].bot if args.game in BUILT_IN else "random"]
    elif path.is_dir():
        env = make_game(Checkpoint.open(path).config, args.options)
        names = args.players or [args.game]
    elif args.players or args.opponent or args.options or args.seed is not None:
        is_replay = path.exists()
        raise ValueError(
            "A replay fixes its own players, options and seed" if is_replay else f"There is no run at {path}"
        )
    else:
        return viewer.load_replay(path)
    if args.opponent:
        if len(names) > 1 or len(set(env.teams)) == 1:
            raise ValueError("--opponent needs a game with several teams, and at most one of --players")
        names = [*names, *[args.opponent] * (len(set(env.teams)) - 1)]
    players = {name: find_player(env.unwrapped, name) for name in names}
    return viewer.record(env.unwrapped, [players[name] for name in names], args.seed or 0, names=names)
