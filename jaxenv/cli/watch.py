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
from jaxenv.kit import require_int
from jaxenv.kit.outputs import GIF, MP4, require_distinct, require_replaceable
from jaxenv.training.runs.baselines import run_path
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.loading import find_player, make_game
from jaxenv.viewer.archive import REPLAY
from jaxenv.viewer.page import PAGE
from jaxenv.viewer.pictures import MAX_FRAMES, require_view
from jaxenv.viewer.video import find_ffmpeg

_KIND_OF_SUFFIX = {".html": PAGE, ".htm": PAGE, ".gif": GIF, ".mp4": MP4}


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "watch", watch, metavar="GAME_RUN_OR_REPLAY")
    parser.add_argument(
        "--players", nargs="+", metavar="NAME", help="a bot or a run for each seat, for each team, or for all"
    )
    parser.add_argument("--opponent", metavar="NAME", help="a bot or a run for every team but the first")
    parser.add_argument(
        "--out",
        type=output_path,
        default="watch.html",
        metavar="FILE",
        help=".html, .gif or .mp4 (%(default)s)",
    )
    parser.add_argument("--save-replay", type=output_path, metavar="FILE", help="also keep the replay")
    parser.add_argument("--max-frames", type=positive, default=MAX_FRAMES, help="(%(default)s)")
    parser.add_argument("--seed", type=seed, help="(0)")
    pictures = parser.add_argument_group("the pictures")
    pictures.add_argument("--pixels", type=positive, metavar="N", help="their width")
    pictures.add_argument(
        "--follow", type=int, metavar="SEAT", help="stay close to a player, in Drive or Neural MMO"
    )
    pictures.add_argument("--trails", type=positive, metavar="STEPS", help="draw where each car has been")
    pictures.add_argument("--ghosts", action="store_true", help="outline where each car is in its log")
    pictures.add_argument("--fps", type=positive, default=20, help="of a GIF or a video (%(default)s)")


def watch(args: argparse.Namespace) -> None:
    """Play a game's bots, a trained run or a saved replay into a web page, a GIF or a video."""
    kind = _KIND_OF_SUFFIX.get(args.out.suffix.lower())
    if kind is None:
        raise ValueError(f"--out must end in .html, .gif or .mp4, unlike {args.out}")
    require_int("--max-frames", args.max_frames, 2)
    watched = None if args.game in jaxenv.registered() else run_path(args.game)
    require_distinct({"What is watched": watched, "--out": args.out, "--save-replay": args.save_replay})
    require_replaceable(args.out, kind)
    if args.save_replay:
        require_replaceable(args.save_replay, REPLAY)
    if kind is MP4:
        find_ffmpeg()  # before the episode is played

    given = {"size": args.pixels, "follow": args.follow, "trails": args.trails, "ghosts": args.ghosts or None}
    view = {name: value for name, value in given.items() if value is not None}
    replay = _replay(args, view)
    if args.save_replay:
        replay.save(args.save_replay)
    with warnings.catch_warnings(action="ignore", category=viewer.DriftWarning):  # it gets a plain line below
        if kind is PAGE:
            viewer.save_html(replay, args.out, args.max_frames, **view)
        else:
            frames = (frame for _, frame in viewer.frames(replay, args.max_frames, **view))
            (viewer.save_gif if kind is GIF else viewer.save_mp4)(frames, args.out, args.fps)
    if replay.drift:
        print(f"jaxenv: {args.game}: {replay.drift.message}", file=sys.stderr)
    print(f"{replay.steps:,} steps; returns: {_returns(replay)}\nSaved {args.out}")


def _returns(replay: viewer.Replay) -> str:
    """Each player's, or in a crowd the mean of those who share a name. Empty seats are left out."""
    padding = replay.env.empty_seats(next(replay.moments()).state)
    seated = np.ones(len(replay.players), bool) if padding is None else ~np.asarray(padding)
    names, returns = np.array(replay.players, object)[seated], replay.returns[seated]
    if len(names) <= MOST_PLAYERS_LISTED:
        return ", ".join(f"{name} {value:.6g}" for name, value in zip(names, returns, strict=True))
    return ", ".join(
        f"{name} {returns[names == name].mean():.6g} on average" for name in dict.fromkeys(names)
    )


def _replay(args: argparse.Namespace, view: dict[str, Any]) -> viewer.Replay:
    path = run_path(args.game)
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
    require_view(env.unwrapped, view)
    players = {name: find_player(env.unwrapped, name) for name in names}
    return viewer.record(env.unwrapped, [players[name] for name in names], args.seed or 0, names=names)
