"""The `map` option: names, files, levels or a generator, resolved to what one environment plays."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeAlias

import jax
import numpy as np

from jaxenv import LevelPool
from jaxenv.games.microrts.levels.built_in import BUILT_IN_MAPS, bases_workers
from jaxenv.games.microrts.levels.generator import RandomMaps
from jaxenv.games.microrts.levels.level import Level
from jaxenv.games.microrts.levels.map_files import load_map
from jaxenv.kit import one_or_more, unknown
from jaxenv.levels import Levels

MapSource: TypeAlias = str | os.PathLike[str] | Level | RandomMaps

_SIZED = re.compile(r"(random|empty)([0-9]+)x([0-9]+)", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class MapSet:
    """Maps that compare by content, so that editing a file never finds code compiled for its old self."""

    shape: tuple[int, int]
    """`(H, W)` of the planes that hold the largest map."""

    content: RandomMaps | bytes
    """The generator, or a digest of the levels."""

    names: tuple[str, ...] = field(compare=False)
    """How each map was given, for messages."""

    levels: tuple[Level, ...] = field(compare=False, default=())
    """The maps, all padded to `shape`. A generator has none."""

    @classmethod
    def of(cls, option: object) -> Self:
        """Resolves a value of the `map` option, and reads any files that it names."""
        if isinstance(option, cls):
            return option
        sources = one_or_more("map", option, "map")
        maps = [_resolve(source) for source in sources]
        names = tuple("level" if isinstance(source, Level) else str(source) for source in sources)
        levels = tuple(entry for entry in maps if isinstance(entry, Level))
        if len(maps) == 1 and isinstance(maps[0], RandomMaps):
            return cls((maps[0].height, maps[0].width), maps[0], names)
        if len(levels) < len(maps):
            raise ValueError("A generator cannot be one of several maps; list levels from its `level` method")
        height, width = np.max([level.units.shape for level in levels], axis=0).tolist()
        levels = tuple(level.padded(width, height) for level in levels)
        digest = hashlib.sha256(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(levels))).digest()
        return cls((height, width), digest, names, levels)

    def source(self) -> Levels:
        """These maps in the form that `params.levels` holds."""
        if isinstance(self.content, RandomMaps):
            return self.content.source()
        return LevelPool.of(self.levels)

    def __repr__(self) -> str:
        return repr(self.names[0] if len(self.names) == 1 else list(self.names))


def _resolve(source: MapSource) -> Level | RandomMaps:
    if isinstance(source, RandomMaps):
        return source
    if isinstance(source, Level):
        return jax.tree.map(np.array, source)
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"A map is a name, a path, a Level or RandomMaps, not {source!r}")
    if isinstance(source, str):
        built_in = {name.lower(): name for name in BUILT_IN_MAPS}
        if source.strip().lower() in built_in:
            return bases_workers(built_in[source.strip().lower()])
        if sized := _SIZED.fullmatch(source.strip()):
            size = int(sized[2]), int(sized[3])
            return RandomMaps(*size) if sized[1].lower() == "random" else Level.build(*size, [])
        path = Path(source)
        if not path.suffix and len(path.parts) <= 1 and not path.is_file():
            raise ValueError(
                unknown("map", source, [*BUILT_IN_MAPS, "random16x16"]) + " Or give an XML file's path."
            )
    return load_map(source)
