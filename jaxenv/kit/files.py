"""Paths as users type them, and writing files so that a crash never leaves half of one."""

import errno
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# One slash is enough, because `Path` turns "gs://" into "gs:/". A scheme of one letter is a Windows drive.
_URL = re.compile(r"\s*[a-z][a-z0-9+.-]+:[/\\]", re.IGNORECASE)

# What file managers, file systems, notebooks and git put into folders, in lower case.
_CLUTTER = frozenset(
    {
        *(".ds_store", ".localized", ".spotlight-v100", ".trashes", ".fseventsd", "__macosx", "icon\r"),
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),
        *(".directory", "lost+found", "@eadir", ".ipynb_checkpoints", ".gitkeep", ".keep"),
    }
)
_CLUTTER_PREFIXES = ("._", ".nfs")

_DRAFT = re.compile(r"\..+\.[0-9a-f]{32}")  # what `atomic_write` leaves if its process is killed


def user_path(path: str | os.PathLike[str]) -> Path:
    """A local path, with `~` expanded. A URL raises a ValueError."""
    if _URL.match(os.fspath(path)):
        raise ValueError(
            f"{path} is a URL, and jaxenv reads and writes only local paths. "
            "Mount that storage as a folder, or copy to and from it."
        )
    # `Path.expanduser` would raise for a name that only begins with a tilde.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def folder_contents(folder: Path) -> list[Path]:
    """What somebody has put into a folder, sorted. A folder with none of that counts as empty.

    This leaves out `.DS_Store`, `Thumbs.db` and the like, and the drafts of writes that were killed.
    """

    def is_clutter(name: str) -> bool:
        return name in _CLUTTER or name.startswith(_CLUTTER_PREFIXES) or bool(_DRAFT.fullmatch(name))

    return sorted(path for path in folder.iterdir() if not is_clutter(path.name.lower()))


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended and its bytes are on the disk."""
    path = user_path(path)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with errors_naming(path, instead_of=draft):
            with draft.open("wb") as file:
                yield file
            sync_file(draft)
            draft.replace(path)
            sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def errors_naming(path: Path, instead_of: Path | None = None) -> Iterator[None]:
    """Put `path` into an OSError that names no file, as that of a full disk does, or names `instead_of`."""
    try:
        yield
    except OSError as error:
        names_another_file = error.filename is not None and str(error.filename) != str(instead_of)
        if error.errno is None or names_another_file:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


def sync_file(path: Path) -> None:
    """Wait until a file's bytes are on the disk."""
    with errors_naming(path), path.open("rb+") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until the names in a folder are on the disk."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows cannot open a folder, and some network file systems cannot sync one.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise
