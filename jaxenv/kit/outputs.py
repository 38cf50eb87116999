"""Writing to a path that the user names, without destroying anything else that is there."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from jaxenv.kit.files import atomic_write, user_path


class FileKind(NamedTuple):
    """What an output is. It may replace only a file of its own kind, judged by the contents."""

    name: str
    """What an error calls it, with its article, as in "a GIF"."""

    matches: Callable[[BinaryIO], bool]
    """Whether an open file is of this kind."""


GIF = FileKind("a GIF", lambda file: file.read(6) in (b"GIF87a", b"GIF89a"))
MP4 = FileKind("an MP4 video", lambda file: file.read(8)[4:] == b"ftyp")
PNG = FileKind("a PNG image", lambda file: file.read(8) == b"\x89PNG\r\n\x1a\n")


def require_replaceable(path: str | os.PathLike[str], kind: FileKind) -> None:
    """Raise unless `path` can be written, and is new, empty or of that kind. Call it before the work."""
    path = user_path(path)
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: its folder is read-only")
    if not path.exists():
        return
    if not _is_empty_or_matches(path, kind):
        raise ValueError(f"{path} exists and is not {kind.name}, so it is left as it is; choose another name")
    if not os.access(path, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only")


@contextmanager
def replacing(path: str | os.PathLike[str], kind: FileKind) -> Iterator[BinaryIO]:
    """`atomic_write`, for a path that `require_replaceable` allows."""
    require_replaceable(path, kind)
    with atomic_write(path) as file:
        yield file


def require_distinct(paths: Mapping[str, Path | None]) -> None:
    """Raise if two of a command's inputs and outputs, given by their names, are one file, even by a link."""
    given = {name: path for name, path in paths.items() if path is not None}
    for first, second in itertools.combinations(given, 2):
        if _is_same_file(given[first], given[second]):
            raise ValueError(f"{first} and {second} must be different files, but both are {given[second]}")


def _is_empty_or_matches(path: Path, kind: FileKind) -> bool:
    if not path.is_file():  # a folder, a device or a pipe
        return False
    with path.open("rb") as file:
        return path.stat().st_size == 0 or kind.matches(file)


def _is_same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return os.path.realpath(first) == os.path.realpath(second)
