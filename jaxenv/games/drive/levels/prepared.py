"""The prepared form of a data set: a folder with an index, and each centred scene as an `.npz`."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import pydantic

from jaxenv.games.drive.levels.roads import MOST_CAPACITY, Capacity
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.scene_files import MAX_BYTES, MIB
from jaxenv.kit import atomic_write, first_problem

FORMAT = "jaxenv scenes"
FORMAT_VERSION = 1
INDEX = "jaxenv.json"
MAX_INDEX_BYTES = 128 * MIB  # about a million scenes


class Entry(NamedTuple):
    """What the index holds of one scene. The three sizes are its Capacity."""

    name: str
    """The name of the file that it came from."""

    segments: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.segments)]
    cells: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.cells)]
    lane_points: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.lane_points)]
    crc32: int
    """The checksum of its `.npz`."""


class PreparedFile(NamedTuple):
    """A scene that is ready to be written."""

    entry: Entry
    """Its line in the index."""

    content: bytes
    """Its `.npz`."""


class _Header(pydantic.BaseModel):
    format: Literal["jaxenv scenes"]
    format_version: pydantic.PositiveInt


class _Index(_Header):
    scenes: Annotated[list[Entry], pydantic.Field(min_length=1, fail_fast=True)]


@dataclass(frozen=True)
class PreparedScenes:
    """A prepared folder. Opening one reads only its index."""

    folder: Path
    """Its absolute path."""

    entries: list[Entry]
    """The index, with an entry for each scene."""

    digest: bytes
    """A hash of the entries, by which data sets compare."""

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the folder's index. A bad one raises a ValueError that names it and the cause."""
        path = folder / INDEX
        if path.stat().st_size > MAX_INDEX_BYTES:
            raise ValueError(f"{path}: too large: an index may take at most {MAX_INDEX_BYTES // MIB} MiB")
        try:
            fields = json.loads(path.read_bytes())
            if (version := _Header.model_validate(fields).format_version) <= FORMAT_VERSION:
                entries = _Index.model_validate(fields).scenes
                return cls(folder.resolve(), entries, hashlib.sha256(json.dumps(entries).encode()).digest())
        except pydantic.ValidationError as error:
            cause = first_problem(error, "the index")
            raise ValueError(f"{path}: not an index of prepared scenes: {cause}") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: truncated or malformed JSON: {error}") from None
        raise ValueError(
            f"{path}: it is in a newer format, version {version}; this jaxenv reads up to {FORMAT_VERSION}"
        )

    def __len__(self) -> int:
        return len(self.entries)

    def name(self, index: int) -> str:
        """What an error message calls a scene."""
        return f"{self.entries[index].name} in {self.folder}"

    @property
    def capacity(self) -> Capacity:
        """The least capacity that every scene fits."""
        return Capacity.holding([(entry.segments, entry.cells, entry.lane_points) for entry in self.entries])

    def scene(self, index: int) -> Scene:
        """Read one scene. A damaged file raises a ValueError."""
        path = scene_path(self.folder, index)
        try:
            with path.open("rb") as file:
                content = file.read(MAX_BYTES)
            if zlib.crc32(content) != self.entries[index].crc32:
                raise ValueError("its checksum differs")
            with np.load(io.BytesIO(content)) as arrays:
                if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                    raise ValueError("it is too large when decompressed")
                objects, roads, points = arrays["objects"], arrays["roads"], arrays["points"]
                return Scene(objects, roads, points, int(arrays["sdc"]), centre=arrays["centre"])
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(
                f"{path}: the prepared scene is damaged ({cause}); convert the folder again"
            ) from None


def scene_path(folder: Path, index: int) -> Path:
    """Where a prepared folder keeps a scene."""
    return folder / f"{index:06}.npz"


def prepared_file(name: str, scene: Scene) -> PreparedFile:
    """The prepared form of a centred scene, which came from a file of that name."""
    file = io.BytesIO()
    np.savez(file, **vars(scene))
    content = file.getvalue()
    return PreparedFile(Entry(name, *Capacity.of(scene), zlib.crc32(content)), content)


def write_index(folder: Path, entries: list[Entry]) -> None:
    """Write the index of a folder's scenes, atomically."""
    index = {"format": FORMAT, "format_version": FORMAT_VERSION, "scenes": entries}
    with atomic_write(folder / INDEX) as file:
        file.write(json.dumps(index).encode())
