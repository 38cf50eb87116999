"""The prepared form of a data set: a folder with an index, and each scene as an `.npz`."""

import hashlib
import io
import json
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pydantic

from jaxenv.games.drive.config.constants import MAX_BYTES, MAX_LIGHTS, MAX_OBJECTS, MAX_SAMPLES, MIB, SAMPLES
from jaxenv.games.drive.levels.headings import heading_unit, with_headings_in_radians
from jaxenv.games.drive.levels.level import LogCapacity
from jaxenv.games.drive.levels.records import OBJECT, recast
from jaxenv.games.drive.levels.roads import MOST_CAPACITY, Capacity
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.kit import atomic_write, first_problem

FORMAT = "jaxenv scenes"
FORMAT_VERSION = 2
INDEX = "jaxenv.json"
MAX_INDEX_BYTES = 128 * MIB  # about a million scenes


class Entry(NamedTuple):
    """What the index holds of one scene. Its sizes are a Capacity and a LogCapacity."""

    name: str
    """The file, and any record, that it came from."""

    segments: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.segments)]
    cells: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.cells)]
    lane_points: Annotated[int, pydantic.Field(ge=1, le=MOST_CAPACITY.lane_points)]
    crc32: int
    """The checksum of its `.npz`."""

    objects: Annotated[int, pydantic.Field(ge=1, le=MAX_OBJECTS)] | None = None
    """It is None in format 1."""

    samples: Annotated[int, pydantic.Field(ge=SAMPLES, le=MAX_SAMPLES)] = SAMPLES
    lights: Annotated[int, pydantic.Field(ge=0, le=MAX_LIGHTS)] = 0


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

    @cached_property
    def log_capacity(self) -> LogCapacity:
        """The least that every scene's logs fit."""
        return LogCapacity.holding([self.log_capacity_of(index) for index in range(len(self))])

    def log_capacity_of(self, index: int) -> LogCapacity:
        """What one scene needs. The index of format 1 does not tell, so there the scene is read."""
        entry = self.entries[index]
        return LogCapacity(entry.objects or len(self.scene(index).objects), entry.samples, entry.lights)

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
                return _from_format_1(arrays) if self.entries[index].objects is None else _from_arrays(arrays)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or error
            raise ValueError(
                f"{path}: the prepared scene is damaged ({cause}); convert the folder again"
            ) from None


def _from_arrays(arrays: Any) -> Scene:
    return Scene(
        arrays["objects"],
        arrays["roads"],
        arrays["points"],
        int(arrays["sdc"]),
        scenario_id=str(arrays["scenario_id"]),
        tracks_to_predict=arrays["tracks_to_predict"],
        lights=arrays["lights"],
    )


def _from_format_1(arrays: Any) -> Scene:
    """Its scenes are centred, have no heights, and kept any degrees that their files had."""
    objects = recast(arrays["objects"], OBJECT)
    scene = Scene(objects, arrays["roads"], arrays["points"], int(arrays["sdc"]), centre=arrays["centre"])
    return with_headings_in_radians(scene) if heading_unit(scene) == "degrees" else scene


def scene_path(folder: Path, index: int) -> Path:
    """Where a prepared folder keeps a scene."""
    return folder / f"{index:06}.npz"


def prepared_file(name: str, scene: Scene) -> PreparedFile:
    """The prepared form of a scene in its file's coordinates. `name` says where it came from."""
    file = io.BytesIO()
    arrays = {field: value for field, value in vars(scene).items() if field != "centre"}
    np.savez(file, **arrays)
    content = file.getvalue()
    sizes = Capacity.of(scene)._asdict() | LogCapacity.of(scene)._asdict()
    return PreparedFile(Entry(name, crc32=zlib.crc32(content), **sizes), content)


def write_index(folder: Path, entries: list[Entry]) -> None:
    """Write the index of a folder's scenes, atomically."""
    index = {"format": FORMAT, "format_version": FORMAT_VERSION, "scenes": entries}
    with atomic_write(folder / INDEX) as file:
        file.write(json.dumps(index).encode())
