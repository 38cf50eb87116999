"""Preparing a folder of scene files, in several processes."""

import multiprocessing
import os
import signal
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jaxenv.games.drive.config.constants import MIB
from jaxenv.games.drive.levels.prepared import (
    INDEX,
    Entry,
    PreparedFile,
    prepared_file,
    scene_path,
    write_index,
)
from jaxenv.games.drive.levels.scene_files import StoredScene, scene_files_at, scenes_in
from jaxenv.games.drive.levels.selection import ObjectSelection
from jaxenv.games.drive.levels.waymo.scenarios import OtherFormError
from jaxenv.kit import atomic_write, folder_contents, require_choice, require_int, sync_folder, user_path

_SCENES_PER_WORKER = 4  # the fewest that repay starting one, and the most that wait for one


class Conversion(NamedTuple):
    """What `convert_scenes` did with each scene."""

    kept: list[Path]
    """The file of each scene that was prepared, in the order of their level ids."""

    refused: list[str]
    """A message for each bad file or record, which names it and the cause."""


class _Task(NamedTuple):
    stored: StoredScene
    files_done: int  # once this scene is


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
        on_progress: It is called after each scene, with the number of files done and the number of all.
        **options: The game's `control`, `init_steps`, `max_objects` and `physics`. A scene with nobody to
            control under them is bad.
    """
    for name in options:
        require_choice("option", name, ("control", "init_steps", "max_objects", "physics"))
    selection = ObjectSelection.of_options(**options)
    workers = require_int("workers", workers, 1)
    source, out = user_path(source), user_path(out).resolve()
    if not source.exists():
        raise ValueError(f"There is no file or folder {source}")
    if (source / INDEX).exists():
        raise ValueError(f"{source} is prepared already")
    _require_room(out)
    files = scene_files_at(source)
    conversion = Conversion(kept=[], refused=[])
    entries: list[Entry] = []
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch,
        closing(_prepare_all(selection, files, workers)) as results,
    ):
        draft = Path(scratch, "draft")
        draft.mkdir()
        in_other_form = None
        for task, result in results:
            if isinstance(result, ValueError):
                if task.stored.path != in_other_form:  # one message serves for all of that file's records
                    conversion.refused.append(str(result))
                if isinstance(result, OtherFormError):
                    in_other_form = task.stored.path
            else:
                with atomic_write(scene_path(draft, len(entries))) as file:
                    file.write(result.content)
                entries.append(result.entry)
                conversion.kept.append(task.stored.path)
            if on_progress:
                on_progress(task.files_done, len(files))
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
) -> Generator[tuple[_Task, PreparedFile | ValueError], None, None]:
    """In order, with only a few scenes in memory however many a file holds."""
    # A scene of Waymo's takes about a MiB.
    scenes = len(files) + (files[0].stat().st_size // MIB if files[0].exists() else 0)
    workers = min(workers, scenes // _SCENES_PER_WORKER)
    if workers <= 1:
        yield from ((task, _prepare(selection, task.stored)) for task in _tasks(files))
        return
    # Started afresh, because a fork would copy JAX's threads in mid-flight. Ctrl-C is for this process alone.
    context = multiprocessing.get_context("spawn")
    ignore_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with ProcessPoolExecutor(workers, context, initializer=ignore_interrupts) as pool:
        waiting: deque[tuple[_Task, Future[PreparedFile | ValueError]]] = deque()
        for task in _tasks(files):
            waiting.append((task, pool.submit(_prepare, selection, task.stored)))
            if len(waiting) > workers * _SCENES_PER_WORKER:
                oldest, result = waiting.popleft()
                yield oldest, result.result()
        yield from ((task, result.result()) for task, result in waiting)


def _tasks(files: Iterable[Path]) -> Iterator[_Task]:
    for index, path in enumerate(files):
        try:
            *earlier, last = scenes_in(path)
        except ValueError:  # it cannot be opened, which reading it reports
            earlier, last = [], StoredScene(path, record=0)
        yield from (_Task(stored, index) for stored in earlier)
        yield _Task(last, index + 1)


def _prepare(selection: ObjectSelection, stored: StoredScene) -> PreparedFile | ValueError:
    """A scene's prepared form, or what is wrong with it."""
    try:
        scene = stored.load()
    except ValueError as error:
        return error
    try:
        selection.select(scene)
    except ValueError as error:
        return ValueError(f"{stored}: {error}")
    return prepared_file(str(stored._replace(path=Path(stored.path.name))), scene)
