"""`jaxenv convert`."""

import argparse
import sys

from tqdm import tqdm

from jaxenv.cli.options import add_command, available_cores, positive

_OPTIONS_HELP = (
    "A scene with nobody to control is left out. That depends on these options of the game: "
    "--control, --init-steps, --max-objects and --physics."
)


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `convert` to the command's parser."""
    parser = add_command(commands, "convert", convert, _OPTIONS_HELP)
    parser.add_argument(
        "source", metavar="SOURCE", help="a .tfrecord, .json, .json.gz or .bin file, or a folder of them"
    )
    parser.add_argument("out", metavar="OUT", help="a new or empty folder")
    parser.add_argument("--workers", type=positive, help="processes (one for each core)")


def convert(args: argparse.Namespace) -> None:
    """Prepare a folder of Drive scenes once, so that it opens at once and can be streamed."""
    from jaxenv.games.drive import convert_scenes  # no other command loads a game that it does not play

    with tqdm(unit="file") as progress:

        def show(done: int, total: int) -> None:
            progress.total = total
            progress.update(done - progress.n)

        workers = args.workers or available_cores()
        kept, refused = convert_scenes(
            args.source, args.out, workers=workers, on_progress=show, **args.options
        )
    for message in refused:
        print(f"jaxenv: left out {message}", file=sys.stderr)
    if not kept:
        raise ValueError(f"{args.source} has no scene that can be used, so nothing was written")
    print(f"Saved {len(kept):,} scenes in {args.out}, and left out {len(refused):,}")
