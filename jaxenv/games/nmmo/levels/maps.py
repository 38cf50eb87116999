"""Levels: generated ones, and the original's `map.npy` files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import jax
import numpy as np
from flax import struct

from jaxenv import LevelPool
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Material
from jaxenv.games.nmmo.levels.terrain import GeneratedMaps, with_resources
from jaxenv.kit import Dice, jit_with_env, one_or_more, require_int, user_path

MapSource: TypeAlias = str | os.PathLike[str]

MAX_POOL_TILES = 2**28


class Level(struct.PyTreeNode):
    """Where an episode starts. The game draws the border over its tiles."""

    tiles: jax.Array | np.ndarray | None = None
    """`int8[row, col]`. The Material of each tile. The side is `map_center + 2 * map_border`. A game with
    `tasks` draws one of its maps by default."""

    spawns: jax.Array | np.ndarray | None = None
    """`int32[player, 2]`. Each player's first row and column. By default the game chooses them."""

    is_bare: bool = struct.field(pytree_node=False, default=False)
    """Whether the tiles lack resources, which each episode then scatters for itself."""

    task: jax.Array | np.ndarray | int | None = None
    """`int32[]`. In a game with `tasks`, the id of the episode's task. By default it is drawn."""


def checked_maps(
    game: Options, source: MapSource | Sequence[MapSource] | GeneratedMaps
) -> str | tuple[str, ...] | GeneratedMaps:
    """The option `map` as "generated:N", as chosen maps, or as the paths of files that were read once."""
    if isinstance(source, GeneratedMaps):
        return source
    sources = one_or_more("map", source, "map")
    if not all(isinstance(each, str | os.PathLike) for each in sources):
        raise ValueError(f'map must be "generated", "generated:N", or paths of .npy files, not {source!r}')
    generated = re.fullmatch(r"\s*generated\s*(?::\s*(\d+)\s*)?", str(sources[0]), re.IGNORECASE)
    most = MAX_POOL_TILES // game.map_size**2
    if generated and len(sources) == 1:
        return f"generated:{require_int('The number of maps', int(generated[1] or 1), 1, most)}"
    files = [file for each in sources for file in _files_at(user_path(each))]
    require_int("The number of maps", len(files), 1, most)
    for file in files:
        load_map(file, game.map_size)
    return tuple(map(str, files))


def load_map(path: MapSource, size: int) -> np.ndarray:
    """Read one of the original's `map.npy` files as `int8[size, size]`, or raise a ValueError.

    The file is mapped into memory, so one of another size is refused before it is read.
    """
    try:
        tiles = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise ValueError(f"{path}: cannot read the map: {error.strerror or error}") from None
    except Exception as error:  # the header's parser raises many kinds
        raise ValueError(f"{path}: not a whole .npy file of numbers: {error}") from None
    if tiles.shape != (size, size):
        raise ValueError(
            f"{path}: its shape is {tiles.shape}, but map_center and map_border make {size, size}"
        )
    if tiles.dtype.kind not in "iuf":
        raise ValueError(f"{path}: a map holds the numbers of materials, not {tiles.dtype}")
    unknown = np.argwhere(~np.isin(tiles, list(Material)))
    if len(unknown):
        row, col = unknown[0]
        raise ValueError(f"{path}: row {row}, column {col} is {tiles[row, col]}, and materials are 0 to 15")
    return np.array(tiles, np.int8)


def pool_of(game: Options, maps: str | tuple[str, ...] | GeneratedMaps) -> LevelPool:
    """The pool of levels for `maps`, which `checked_maps` gave."""
    if isinstance(maps, tuple):
        return LevelPool.of([Level(load_map(path, game.map_size)) for path in maps])
    maps = GeneratedMaps.of(maps)
    tiles = [maps.bare_terrain(game, map_id) for map_id in maps.ids]
    if not game.redraw_resources:
        numbered = zip(maps.ids, tiles, strict=True)
        tiles = [np.asarray(_finished(game, each, np.int32(map_id))) for map_id, each in numbered]
    return LevelPool.of([Level(each, is_bare=game.redraw_resources) for each in tiles])


@jit_with_env(static_argnums=0)
def _finished(game: Options, tiles: jax.Array, index: jax.Array) -> jax.Array:
    """A bare map with the resources that its `index` fixes for all episodes."""
    return with_resources(game, tiles, Dice.of(jax.random.key(index, impl="threefry2x32")))


def _files_at(path: Path) -> list[Path]:
    """A folder stands for the original's `map1/map.npy`, `map2/map.npy` and so on."""
    if not path.is_dir():
        return [path]
    files = sorted(path.glob("*/map.npy"), key=lambda file: (len(str(file)), file))
    if not files:
        raise ValueError(f"{path}: the folder has no */map.npy")
    return files
