"""`jaxenv watch`."""

import argparse
from pathlib import Path
from typing import Any

import jaxenv
from jaxenv import viewer
from jaxenv.cli.options import add_game_command, output_path, positive, seed
from jaxenv.training.loading import find_player
from jaxenv.viewer.page import MAX_FRAMES


def add_commands(commands: Any) -> None:
    parser = add_game_command(commands, "watch", watch, metavar="GAME_OR_REPLAY")
    parser.add_argument("--players", nargs="+", metavar="NAME", help="a bot or a run for each seat")
    parser.add_argument(
        "--out", type=output_path, default="watch.html", metavar="FILE", help=".html or .gif (%(default)s)"
    )
    parser.add_argument("--save-replay", type=output_path, metavar="FILE", help="also keep the replay")
    parser.add_argument("--max-frames", type=positive, default=MAX_FRAMES, help="(%(default)s)")
    parser.add_argument("--seed", type=seed, help="(0)")


def watch(args: argparse.Namespace) -> None:
    """Play bots or runs against each other, or a saved replay, into a web page or a GIF."""
    kind = args.out.suffix.lower()
    if kind not in (".html", ".htm", ".gif"):
        raise ValueError(f"--out must end in .html or .gif, unlike {args.out}")
    if args.save_replay and args.save_replay.resolve() == args.out.resolve():
        raise ValueError("--out and --save-replay must be different files")
    replay = _replay(args)
    if args.save_replay:
        replay.save(args.save_replay)
    if kind == ".gif":
        viewer.save_gif((frame for _, frame in viewer.frames(replay, args.max_frames)), args.out)
    else:
        viewer.save_html(replay, args.out, args.max_frames)
    # Teammates who share a name and a return appear once.
    results = dict.fromkeys(zip(replay.env.teams, replay.players, replay.returns, strict=True))
    scores = ", ".join(f"{name} {value:.6g}" for _, name, value in results)
    print(f"{replay.steps:,} steps; returns: {scores}\nSaved {args.out}")


def _replay(args: argparse.Namespace) -> viewer.Replay:
    path = Path(args.game)
    if args.game not in jaxenv.registered() and (path.exists() or path.suffix or len(path.parts) > 1):
        if args.players or args.options or args.seed is not None:
            raise ValueError("A replay fixes its own players, options and seed")
        return viewer.load_replay(path)
    env = jaxenv.make(args.game, **args.options)
    if not args.players:
        raise ValueError(f"--players needs a bot for each seat, from: {', '.join(env.bots)}")
    players = {name: find_player(env, name) for name in args.players}
    return viewer.record(env, [players[name] for name in args.players], args.seed or 0, names=args.players)
