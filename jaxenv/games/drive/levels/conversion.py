"""Preparing a folder of scene files, in several processes."""

import multiprocessing
import os
import signal
import tempfile
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxenv.games.drive.levels.prepared import (
    INDEX,
    Entry,
    PreparedFile,
    prepared_file,
    scene_path,
    write_index,
)
from jaxenv.games.drive.levels.scene_files import load_scene, scene_files_in
from jaxenv.games.drive.levels.selection import ObjectSelection
from jaxenv.kit import atomic_write, folder_contents, require_choice, require_int, sync_folder, user_path

_FILES_PER_TASK = 4


class Conversion(NamedTuple):
    """What `convert_scenes` did with each file."""

    kept: list[Path]
    """The files whose scenes were prepared, in the order of their level ids."""

    refused: list[str]
    """A message for each bad file, which names it and the cause."""


def convert_scenes(
    source: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    workers: int = 1,
    on_progress: Callable[[int, int], object] | None = None,
    **options: Any,
) -> Conversion:
    """Prepare a folder's good scenes, so that they open at once and can be streamed.

    Args:
        source: A folder of scene files, or one file.
        out: A new or empty folder. It appears whole, or not at all if no scene is good.
        workers: How many processes read the files.
        on_progress: It is called after each file, with the number of files done and the number of all.
        **options: The game's `control`, `init_steps` and `max_objects`. A scene with nobody to control under
            them is bad.
    """
    for name in options:
        require_choice("option", name, ("control", "init_steps", "max_objects"))
    selection = ObjectSelection.of_options(**options)
    workers = require_int("workers", workers, 1)
    source, out = user_path(source), user_path(out).resolve()
    if not source.exists():
        raise ValueError(f"There is no file or folder {source}")
    if (source / INDEX).exists():
        raise ValueError(f"{source} is prepared already")
    _require_room(out)
    files = scene_files_in(source) if source.is_dir() else [source]
    conversion = Conversion(kept=[], refused=[])
    entries: list[Entry] = []
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch,
        closing(_prepare_all(selection, files, workers)) as results,
    ):
        draft = Path(scratch, "draft")
        draft.mkdir()
        for done, (path, result) in enumerate(zip(files, results, strict=True), 1):
            if isinstance(result, str):
                conversion.refused.append(result)
            else:
                with atomic_write(scene_path(draft, len(entries))) as file:
                    file.write(result.content)
                entries.append(result.entry)
                conversion.kept.append(path)
            if on_progress:
                on_progress(done, len(files))
        if entries:
            write_index(draft, entries)
            _put_in_place(draft, out)
    return conversion


def _require_room(out: Path) -> None:
    if out.exists() and (not out.is_dir() or folder_contents(out)):
        raise ValueError(f"{out} exists and is not an empty folder; choose another")
    if os.path.ismount(out):
        raise ValueError(f"{out} is a mount point, which cannot be replaced; choose a new folder inside it")


def _put_in_place(draft: Path, out: Path) -> None:
    _require_room(out)  # again, because a conversion can take hours
    if out.exists():
        for clutter in list(out.iterdir()):
            clutter.rename(draft / clutter.name)
        out.rmdir()
    draft.rename(out)
    sync_folder(out.parent)


def _prepare_all(
    selection: ObjectSelection, files: list[Path], workers: int
) -> Generator[PreparedFile | str, None, None]:
    workers = min(workers, len(files) // _FILES_PER_TASK)
    if workers <= 1:
        yield from map(partial(_prepare, selection), files)
        return
    # Started afresh, because a fork would copy JAX's threads in mid-flight. Ctrl-C is for this process alone.
    context = multiprocessing.get_context("spawn")
    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(workers, context, initializer=ignore_interrupts) as pool:
        yield from pool.map(partial(_prepare, selection), files, chunksize=_FILES_PER_TASK)


def _prepare(selection: ObjectSelection, path: Path) -> PreparedFile | str:
    """A file's prepared form, or what is wrong with it."""
    try:
        scene = load_scene(path).centred()
    except ValueError as error:
        return str(error)
    try:
        selection.select(scene)
    except ValueError as error:
        return f"{path}: {error}"
    return prepared_file(path.name, scene)
