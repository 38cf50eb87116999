"""The `scenes` option: files, folders, scenes or seeds, resolved to one numbered data set."""

import bisect
import dataclasses
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self, TypeAlias

import numpy as np
from numpy.lib.recfunctions import repack_fields

from jaxenv.games.drive.config.constants import MAX_LIGHTS, MAX_OBJECTS, MAX_SAMPLES, SAMPLES
from jaxenv.games.drive.config.vocabulary import ObjectType, Physics, RoadType
from jaxenv.games.drive.levels import generator
from jaxenv.games.drive.levels.level import Level, LogCapacity
from jaxenv.games.drive.levels.prepared import INDEX, PreparedScenes
from jaxenv.games.drive.levels.records import FLAT_FIELDS, object_dtype
from jaxenv.games.drive.levels.roads import MOST_CAPACITY, Capacity
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.scene_files import scene_files_at, scenes_in
from jaxenv.games.drive.levels.selection import ObjectSelection
from jaxenv.games.drive.levels.waymo.scenarios import OtherFormError
from jaxenv.kit import one_or_more, require_int, user_path

SceneSource: TypeAlias = str | os.PathLike[str] | Scene

DEFAULT_GENERATED = 128
MAX_GENERATED = 100_000

_CONVERT_ADVICE = ". `jaxenv convert` keeps the good scenes and leaves out the bad."

_GENERATED = re.compile(r"generated(?::(?:([0-9]{1,10})-)?([0-9]{1,10}))?")
_BLANK = re.compile(r"blank:((?:[0-9]{1,10},){2}(?:(?:[0-9]{1,10},){3})?[0-9]{1,10})")


class _Part(Protocol):
    """Some scenes from one source. Its members are as SceneSet's, with indices of its own."""

    @property
    def digest(self) -> bytes: ...

    @property
    def capacity(self) -> Capacity: ...

    @property
    def log_capacity(self) -> LogCapacity: ...

    def __len__(self) -> int: ...

    def name(self, index: int) -> str: ...

    def scene(self, index: int) -> Scene: ...


@dataclass(frozen=True)
class _Loaded:
    """One scene that is in memory."""

    label: str
    held: Scene
    capacity: Capacity
    log_capacity: LogCapacity

    @classmethod
    def of(cls, label: str, scene: Scene) -> Self:
        return cls(label, scene, Capacity.of(scene), LogCapacity.of(scene))

    @property
    def digest(self) -> bytes:
        fields = (*vars(self.held).values(), self.capacity, self.log_capacity)
        return _hash_of(field for field in fields if field is not None)

    @property
    def digest_for_original_physics(self) -> bytes:
        """Of only what that reads, as checkpoints of the game's first version hold it."""
        scene = self.held.with_samples(SAMPLES).centred()
        objects = repack_fields(scene.objects[FLAT_FIELDS])
        return _hash_of([objects, scene.roads, scene.points, scene.sdc, scene.centre, Capacity.of(scene)])

    def __len__(self) -> int:
        return 1

    def name(self, index: int) -> str:
        return self.label

    def scene(self, index: int) -> Scene:
        return self.held


@dataclass(frozen=True)
class _Generated:
    """Generated scenes, each made when it is asked for."""

    seeds: range

    @property
    def digest(self) -> bytes:
        return repr(self.seeds).encode()

    @property
    def capacity(self) -> Capacity:
        return generator.CAPACITY

    @property
    def log_capacity(self) -> LogCapacity:
        return generator.LOG_CAPACITY

    def __len__(self) -> int:
        return len(self.seeds)

    def name(self, index: int) -> str:
        return f"generated scene {self.seeds[index]}"

    def scene(self, index: int) -> Scene:
        return generator.generate_scene(self.seeds[index])


@dataclass(frozen=True)
class _Prepared:
    """One scene of a prepared folder."""

    folder: PreparedScenes
    index: int

    @property
    def digest(self) -> bytes:
        return repr((self.capacity, self.folder.entries[self.index].crc32)).encode()

    @property
    def capacity(self) -> Capacity:
        entry = self.folder.entries[self.index]
        return Capacity(entry.segments, entry.cells, entry.lane_points)

    @property
    def log_capacity(self) -> LogCapacity:
        return self.folder.log_capacity_of(self.index)

    def __len__(self) -> int:
        return 1

    def name(self, index: int) -> str:
        return self.folder.name(self.index)

    def scene(self, index: int) -> Scene:
        return self.folder.scene(self.index)


@dataclass(frozen=True, repr=False)
class SceneSet:
    """Scenes that compare by content. Files are read at once; prepared and generated ones when asked for."""

    digest: bytes
    """A hash of the contents, which is all that equality looks at."""

    sources: tuple[str, ...] = field(compare=False)
    """The sources as the user gave them, for `repr`."""

    parts: tuple[_Part, ...] = field(compare=False)
    """The scenes, source after source."""

    has_scene_objects: bool = field(compare=False, default=False)
    """Whether a source was a Scene, which no string can stand for."""

    @classmethod
    def of(cls, option: "SceneSource | Sequence[SceneSource] | SceneSet") -> Self:
        """The set that a value of the option `scenes` names."""
        if isinstance(option, cls):
            return option
        sources = one_or_more("scenes", option, "scene")
        parts = tuple(part for index, source in enumerate(sources) for part in _resolve(source, index))
        has_scene_objects = any(isinstance(source, Scene) for source in sources)
        return cls(_digest_of(parts), tuple(map(str, sources)), parts, has_scene_objects)

    @classmethod
    def generated(cls, seeds: range) -> Self:
        """The generated scenes with these seeds."""
        parts = (_Generated(seeds),)
        return cls(_digest_of(parts), (f"generated:{seeds[0]}-{seeds[-1]}",), parts)

    def only(self, indices: Sequence[int]) -> Self:
        """A set of these scenes. None is read again."""
        parts = tuple(map(self._alone, indices))
        source = f"{len(parts):,} of {', '.join(self.sources)}"
        return type(self)(_digest_of(parts), (source,), parts, self.has_scene_objects)

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        return repr(self.sources[0] if len(self.sources) == 1 else list(self.sources))

    @cached_property
    def capacity(self) -> Capacity:
        """The least capacity that every scene's roads fit."""
        return Capacity.holding([part.capacity for part in self.parts])

    @cached_property
    def log_capacity(self) -> LogCapacity:
        """The least capacity that every scene's logs fit."""
        return LogCapacity.holding([part.log_capacity for part in self.parts])

    @cached_property
    def most_samples(self) -> int:
        """Those of `log_capacity`, which are known without reading any scene."""
        entries = [entry for part in self.parts if isinstance(part, PreparedScenes) for entry in part.entries]
        entries += [part.folder.entries[part.index] for part in self.parts if isinstance(part, _Prepared)]
        of_loaded = [part.log_capacity.samples for part in self.parts if isinstance(part, _Loaded)]
        return max([SAMPLES, *of_loaded, *(entry.samples for entry in entries)])

    def name(self, index: int) -> str:
        """What an error message calls a scene."""
        part, within = self._locate(index)
        return part.name(within)

    def scene(self, index: int) -> Scene:
        """One scene, which is read or generated now if it is not in memory."""
        part, within = self._locate(index)
        return part.scene(within)

    def digest_of(self, index: int, physics: Physics) -> bytes:
        """By which a run knows one of its scenes again."""
        part = self._alone(index)
        if physics == "original" and isinstance(part, _Loaded):
            return hashlib.sha256(part.digest_for_original_physics).digest()
        return _digest_of([part])

    def seed(self, index: int) -> int | None:
        """The seed of a generated scene, and None for any other."""
        part, within = self._locate(index)
        return part.seeds[within] if isinstance(part, _Generated) else None

    def size(self, index: int) -> Capacity:
        """The room that a scene's roads are given. It is known without reading or generating the scene."""
        return self._alone(index).capacity

    def check(self, selection: ObjectSelection) -> None:
        """Raise if a scene that has been read has nobody to control."""
        loaded = [part for part in self.parts if isinstance(part, _Loaded)]
        selection = dataclasses.replace(selection, uncontrolled="absent")  # which is quicker
        for part in loaded:
            try:
                selection.select(part.held)
            except ValueError as error:
                advice = _CONVERT_ADVICE if len(loaded) > 1 and not self.has_scene_objects else ""
                raise ValueError(f"{part.label}: {error}{advice}") from None

    def level(self, index: int, selection: ObjectSelection, padded: bool = True) -> Level:
        """One scene as a Level. If it is `padded`, its roads have the set's `capacity`."""
        scene = self.scene(index)
        logs = self.log_capacity if selection.physics == "sound" else None
        try:
            return (selection.level if padded else selection.unpadded_level)(scene, self.capacity, logs)
        except ValueError as error:
            raise ValueError(f"{self.name(index)}: {error}") from None

    @cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate(map(len, self.parts), initial=0))

    def _locate(self, index: int) -> tuple[_Part, int]:
        """The part that holds a scene, and the scene's index within it."""
        part = bisect.bisect(self._starts, require_int("A scene's index", index, 0, len(self) - 1)) - 1
        return self.parts[part], index - self._starts[part]

    def _alone(self, index: int) -> _Part:
        """A part that holds only this scene."""
        part, within = self._locate(index)
        if isinstance(part, _Generated):
            return _Generated(part.seeds[within : within + 1])
        return _Prepared(part, within) if isinstance(part, PreparedScenes) else part


def _hash_of(fields: Iterable[object]) -> bytes:
    return hashlib.sha256(b"".join(np.asarray(field).tobytes() for field in fields)).digest()


def _digest_of(parts: Sequence[_Part]) -> bytes:
    return hashlib.sha256(b"".join(part.digest for part in parts)).digest()


def _resolve(source: SceneSource, index: int) -> list[_Part]:
    """The parts that one source stands for. `index` is its place in the option, for error messages."""
    if isinstance(source, Scene):
        return [_Loaded.of(f"scenes[{index}]", source)]
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f'A scene is a path, a Scene or "generated", not {source!r}')
    keyword = "".join(source.split()).lower() if isinstance(source, str) else ""
    if seeds := _GENERATED.fullmatch(keyword):
        first, last = seeds.groups()
        count = int(last or DEFAULT_GENERATED) if first is None else int(last) - int(first) + 1
        count = require_int("The number of generated scenes", count, 1, MAX_GENERATED)
        start = int(first or 0)
        return [_Generated(range(start, start + count))]
    if sizes := _BLANK.fullmatch(keyword):
        return [_blank(*map(int, sizes[1].split(",")))]
    path = user_path(source)
    if not path.exists() or not os.fspath(source):
        raise ValueError(
            f'{source}: there is no such file or folder. Without files, scenes may be "generated", '
            '"generated:COUNT" or "generated:FIRST-LAST".'
        )
    if (path / INDEX).is_file():
        return [PreparedScenes.open(path)]
    stored = [each for file in scene_files_at(path) for each in scenes_in(file)]
    try:
        for each in stored:  # so that a download that was cut short fails at once
            each.verify()
        return [_Loaded.of(str(each), each.load()) for each in stored]
    except OtherFormError:
        raise
    except ValueError as error:
        raise ValueError(f"{error}{_CONVERT_ADVICE if len(stored) > 1 else ''}") from None


def _blank(*sizes: int) -> _Loaded:
    """One car on a short line, padded to these sizes. It gives a replay's own scene a place to go."""
    capacity = Capacity(*map(require_int, Capacity._fields, sizes, (1, 1, 1), MOST_CAPACITY))
    most_logs = MAX_OBJECTS, MAX_SAMPLES, MAX_LIGHTS
    logs = LogCapacity(*map(require_int, LogCapacity._fields, sizes[3:], LogCapacity(), most_logs))
    car = np.zeros(1, object_dtype(logs.samples))
    car["type"] = ObjectType.VEHICLE
    car["valid"] = True
    car["length"] = 1
    car["goal"] = 3  # far enough off for the car to be controlled
    scene = Scene.build(car, [(RoadType.LINE, [(0, 0), (1, 0)])], sdc=0)
    return _Loaded("blank", scene.centred(), capacity, logs)
