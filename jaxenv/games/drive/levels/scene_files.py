"""Finding and reading scene files."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from jaxenv.games.drive.config.constants import MAX_BYTES, MIB
from jaxenv.games.drive.levels.bin_scenes import parse_bin
from jaxenv.games.drive.levels.headings import with_headings_in_radians
from jaxenv.games.drive.levels.json_scenes import parse_json
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.waymo.scenarios import OtherFormError, parse_scenario
from jaxenv.games.drive.levels.waymo.tfrecord import read_record, record_offsets
from jaxenv.kit import user_path

_PARSERS = {".json": parse_json, ".json.gz": parse_json, ".bin": parse_bin}
_TFRECORD = re.compile(r".*\.tfrecords?(-\d+-of-\d+)?", re.IGNORECASE)
_ENDINGS = ", ".join([*_PARSERS, ".tfrecord", ".tfrecord-00000-of-01000"])

# GPUDrive's downloads have their scenes in such folders, and such an index beside them.
_GROUP = re.compile(r"group_\d+", re.IGNORECASE)
_INDEX_FILES = ("valid_files.json", "jaxenv.json")


class StoredScene(NamedTuple):
    """Where a scene is: a whole file, or one record of a TFRecord."""

    path: Path

    record: int | None = None
    """Its number in the file, from 0."""

    offset: int = 0

    def __str__(self) -> str:
        return str(self.path) if self.record is None else f"{self.path}, record {self.record}"

    def verify(self) -> None:
        """Raise if a record is truncated or damaged. That is far quicker than `load`."""
        if self.record is not None:
            with _naming(self):
                read_record(self.path, self.offset)

    def load(self) -> Scene:
        """The scene. A bad one raises a ValueError that names it and the cause."""
        with _naming(self):
            if self.record is None:
                return with_headings_in_radians(_read_whole(self.path))
            return parse_scenario(read_record(self.path, self.offset))


def load_scene(path: str | os.PathLike[str]) -> Scene:
    """The one scene in a file, in the file's coordinates.

    The file is GPUDrive's `.json` or `.json.gz`, PufferDrive's `.bin`, or Waymo's `.tfrecord`. A bad one
    raises a ValueError that names it and the cause.
    """
    first, *others = scenes_in(user_path(path))
    scene = first.load()
    if others:
        others[-1].verify()
        raise ValueError(f"{path}: it holds {1 + len(others):,} scenes, so read it with load_scenes")
    return scene


def load_scenes(path: str | os.PathLike[str]) -> Iterator[Scene]:
    """The scenes of a file or a folder, one at a time. A bad one raises in its turn, as in `load_scene`."""
    for file in scene_files_at(user_path(path)):
        for stored in scenes_in(file):
            yield stored.load()


def scenes_in(file: Path) -> list[StoredScene]:
    """The scenes of one file. None of them is read yet."""
    if not _TFRECORD.fullmatch(file.name):
        return [StoredScene(file)]
    with _naming(file):
        return [StoredScene(file, *place) for place in enumerate(record_offsets(file))]


def scene_files_at(path: Path) -> list[Path]:
    """The file, or a folder's scene files by name."""
    files = _scene_files_in(path, set()) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path}: it holds no scene, which would end in one of {_ENDINGS}")
    return files


def _scene_files_in(folder: Path, visited: set[Path]) -> list[Path]:
    """Beside scenes of its own, a folder may hold anything, so only GPUDrive's groups count there."""
    if folder.resolve() in visited:  # by a link
        return []
    visited.add(folder.resolve())
    # macOS adds hidden files to archives.
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files = [path for path in entries if _is_scene_name(path.name) and not path.is_dir()]
    inner = [path for path in entries if path.is_dir() and (not files or _GROUP.fullmatch(path.name))]
    return files + [file for path in inner for file in _scene_files_in(path, visited)]


def _is_scene_name(name: str) -> bool:
    return bool(_suffix(name) or _TFRECORD.fullmatch(name)) and name.lower() not in _INDEX_FILES


def _suffix(name: str) -> str | None:
    return next((suffix for suffix in _PARSERS if name.lower().endswith(suffix)), None)


@contextmanager
def _naming(source: object) -> Iterator[None]:
    """Turns whatever reading raises into a ValueError that begins with `source`."""
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{source}: truncated, or not gzip data: {error}") from None
    except OSError as error:
        raise ValueError(f"{source}: cannot read the scene: {error.strerror}") from None
    except OtherFormError as error:
        raise OtherFormError(f"{source}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None


def _read_whole(path: Path) -> Scene:
    size = path.stat().st_size
    suffix = _suffix(path.name)
    if suffix is None:
        raise ValueError(f"a scene's name must end in one of {_ENDINGS}")
    too_large = f"too large: a scene may take at most {MAX_BYTES // MIB} MiB, also when decompressed"
    if size > MAX_BYTES:
        raise ValueError(too_large)
    with gzip.open(path) if suffix.endswith(".gz") else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(too_large)
    return _PARSERS[suffix](content)
