"""The replay format: a zip of NumPy arrays, one of which is a JSON header."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxenv.core import registry, trees
from jaxenv.core.environment import Environment
from jaxenv.core.errors import require_int
from jaxenv.core.files import atomic_write, user_path
from jaxenv.core.levels import LevelPool
from jaxenv.core.specs import PyTree
from jaxenv.viewer.replay import Replay, Sparse, action_shapes

FORMAT, FORMAT_VERSION = "jaxenv replay", 1
MAX_BYTES = 256 * 2**20  # of the file, and of its arrays once they are decompressed
MAX_STEPS = 10**6


def save_replay(replay: Replay, path: str | os.PathLike[str]) -> None:
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "game": registry.name_of(replay.env),
        "game_version": replay.env.version,
        "options": replay.env.portable_options(),
        "players": replay.players,
        "steps": replay.steps,
        "has_inner_actions": replay.has_inner_actions,
    }
    arrays = {"key": replay.key, "returns": replay.returns, **_named("params", replay.params)}
    names = _named("action", action_shapes(replay.env, replay.has_inner_actions))
    for name, leaf in zip(names, replay.actions, strict=True):
        arrays |= {
            f"{name}/gaps": np.diff(leaf.places, prepend=0).astype(np.int64),
            f"{name}/values": leaf.value,
        }
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if replay.steps > MAX_STEPS or sum(array.nbytes for array in arrays.values()) > MAX_BYTES - 2**20:
        raise ValueError(
            f"{replay} is too large to save: the limits are {MAX_STEPS:,} steps and {MAX_BYTES >> 20} MiB"
        )
    with atomic_write(path) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def load_replay(path: str | os.PathLike[str]) -> Replay:
    """The replay in a file. A bad file raises a ValueError that names it and the cause."""
    try:
        return _replay(_read_arrays(user_path(path)))
    except OSError as error:
        raise ValueError(f"{path}: cannot read the replay: {error.strerror or error}") from None
    except KeyError as error:
        raise ValueError(f"{path}: the replay is damaged: it has no {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    too_large = f"too large: a replay may take at most {MAX_BYTES >> 20} MiB, also when decompressed"
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(too_large)
    with path.open("rb") as file:
        content = file.read(MAX_BYTES)
    if not b"PK\x03\x04".startswith(content[:4]):
        raise ValueError("not a jaxenv replay")
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
    except (zipfile.BadZipFile, NotImplementedError):
        raise ValueError("the replay is cut short, or its end is damaged") from None
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ValueError(too_large)
    if "header.npy" not in archive.namelist():
        raise ValueError("not a jaxenv replay")
    try:
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }
    except (zipfile.BadZipFile, zlib.error, EOFError, MemoryError, RuntimeError, ValueError) as error:
        raise ValueError(f"the replay is damaged: {error}") from None


def _replay(arrays: dict[str, np.ndarray]) -> Replay:
    header = json.loads(arrays["header"].tobytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ValueError("not a jaxenv replay")
    version = require_int("format_version", header["format_version"], 1)
    if version > FORMAT_VERSION:
        raise ValueError(
            f"it is in a newer format, version {version}, and this jaxenv reads up to {FORMAT_VERSION}"
        )
    game_version = getattr(registry.factory_of(header["game"]), "version", header["game_version"])
    _require_game_version(
        header, game_version
    )  # before the options, which another version may name otherwise
    env = registry.make_from_plain(header["game"], dict(header["options"]))
    _require_game_version(header, env.version)
    # The level is in the file, so options that name a data set must not have it built.
    env = registry.make_from_plain(header["game"], env.portable_options())

    steps, players = require_int("steps", header["steps"], 1, MAX_STEPS), tuple(map(str, header["players"]))
    if len(players) != env.num_players:
        raise ValueError(f"the replay is damaged: it names {len(players)} players, not {env.num_players}")
    has_inner_actions, template = bool(header["has_inner_actions"]), _params_shapes(env)
    if has_inner_actions and env.inner_action_spec is None:
        raise ValueError(f"the replay is damaged: {header['game']} has no inner actions")
    leaves = [
        _array(arrays, name, each.shape, each.dtype) for name, each in _named("params", template).items()
    ]
    shapes = _named("action", action_shapes(env, has_inner_actions))
    return Replay(
        env=env,
        params=trees.strongly_typed(jax.tree.unflatten(jax.tree.structure(template), leaves)),
        key=_array(arrays, "key", (2,), np.uint32),
        players=players,
        steps=steps,
        returns=_array(arrays, "returns", (env.num_players,), np.float32),
        has_inner_actions=has_inner_actions,
        actions=tuple(_action_leaf(arrays, name, shape, steps) for name, shape in shapes.items()),
    )


def _require_game_version(header: dict[str, Any], version: Any) -> None:
    if header["game_version"] != version:
        raise ValueError(
            f"it was recorded with version {header['game_version']} of {header['game']}, and this is version "
            f"{version}, which plays differently"
        )


def _params_shapes(env: Environment) -> Any:
    def with_one_level(params: Any) -> Any:
        levels = params.levels and LevelPool(trees.index(params.levels.get(0), None))
        return dataclasses.replace(params, levels=levels)

    return jax.eval_shape(with_one_level, env.params)


def _action_leaf(arrays: dict[str, np.ndarray], name: str, shape: jax.ShapeDtypeStruct, steps: int) -> Sparse:
    length = (arrays[f"{name}/gaps"].size,)
    gaps, limit = _array(arrays, f"{name}/gaps", length, np.int64), steps * shape.size
    if ((gaps < 0) | (gaps >= limit)).any() or gaps.sum(dtype=float) >= limit:
        raise ValueError(f"the replay is damaged: {name} does not fit its {steps} steps")
    return Sparse(np.cumsum(gaps), _array(arrays, f"{name}/values", length, shape.dtype))


def _array(arrays: dict[str, np.ndarray], name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype != dtype:
        expected = f"{np.dtype(dtype)}{list(shape)}"
        raise ValueError(f"the replay is damaged: {name} is {array.dtype}{list(array.shape)}, not {expected}")
    return array


def _named(prefix: str, tree: PyTree) -> dict[str, Any]:
    return {prefix + jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}
