"""The items of a checkpoint: orbax folders that each map names to arrays."""

import contextlib
import hashlib
import logging
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv.core.specs import PyTree
from jaxenv.kit import sync_folder
from jaxenv.kit.files import sync_file


def write_item(folder: Path, tree: PyTree) -> None:
    """Write a tree's arrays, and wait until they are on the disk. A full disk raises an OSError."""
    arrays = {name: np.asarray(leaf) for name, leaf in named_leaves(tree).items() if leaf.size}
    checkpointer = _checkpointer()
    with _one_plain_error(folder):
        checkpointer.save(folder, arrays)
    # Orbax writes the absolute path into this marker, and people share their checkpoints.
    (folder / "commit_success.txt").write_text("")
    for path in [*folder.rglob("*"), folder]:
        if path.is_dir():
            sync_folder(path)
        else:
            sync_file(path)


def read_item(folder: Path) -> dict[str, np.ndarray]:
    """The arrays of an item, by their names."""
    arrays: dict[str, np.ndarray] = _checkpointer().restore(folder)
    return arrays


def named_leaves(tree: PyTree) -> dict[str, Any]:
    """Each leaf under the name that it is stored by."""
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def files_of(folder: Path) -> dict[str, Path]:
    """The files of an item, by their paths within it."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files}


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # which takes seconds

    # Arrays are gathered first, so that no process waits for another here.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@contextlib.contextmanager
def _one_plain_error(folder: Path) -> Iterator[None]:
    """Turn a failed write into one OSError.

    TensorStore raises a long ValueError, orbax logs it with its traceback, and the writes that are still
    under way then complain too. They end at any time, so after a failure the two filters stay in place.
    """
    logger, previous_hook = logging.getLogger("absl"), sys.unraisablehook

    def is_about_something_else(record: logging.LogRecord) -> bool:
        # The draft's random name is in every message about it, however the rest of the path is escaped.
        return folder.parent.name not in f"{record.getMessage()} {record.exc_info}"

    def hide_late_writes(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            previous_hook(unraisable)

    logger.addFilter(is_about_something_else)
    sys.unraisablehook = hide_late_writes
    try:
        yield
    except ValueError as error:
        code = re.search(r"os_error_code='(\d+)'|OS error (\d+)", str(error))
        if code is None:
            raise
        number = int(code[1] or code[2])
        raise OSError(number, os.strerror(number)) from None
    logger.removeFilter(is_about_something_else)
    sys.unraisablehook = previous_hook
