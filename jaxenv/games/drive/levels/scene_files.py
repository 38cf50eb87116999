"""Finding and reading scene files."""

import gzip
import os
import zlib
from pathlib import Path

from jaxenv.games.drive.levels.bin_scenes import parse_bin
from jaxenv.games.drive.levels.json_scenes import parse_json
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.kit import user_path

MIB = 2**20
MAX_BYTES = 64 * MIB  # also once decompressed. A Waymo scene takes 1 to 4 MiB as JSON.

_PARSERS = {".json": parse_json, ".json.gz": parse_json, ".bin": parse_bin}


def load_scene(path: str | os.PathLike[str]) -> Scene:
    """The scene in a GPUDrive `.json` or `.json.gz`, or a PufferDrive `.bin`, in the file's coordinates.

    A bad file raises a ValueError that names it and the cause.
    """
    try:
        return _read(user_path(path))
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path}: truncated, or not gzip data: {error}") from None
    except OSError as error:
        raise ValueError(f"{path}: cannot read the scene: {error.strerror}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def scene_files_in(folder: Path) -> list[Path]:
    """The scene files directly in a folder, by name. Hidden ones, as macOS adds to archives, are not."""
    files = sorted(path for path in folder.iterdir() if _suffix(path) and not path.name.startswith("."))
    if not files:
        raise ValueError(f"{folder}: it holds no scene, which would end in one of {', '.join(_PARSERS)}")
    return files


def _suffix(path: Path) -> str | None:
    return next((suffix for suffix in _PARSERS if path.name.lower().endswith(suffix)), None)


def _read(path: Path) -> Scene:
    size = path.stat().st_size
    suffix = _suffix(path)
    if suffix is None:
        raise ValueError(f"a scene's name must end in one of {', '.join(_PARSERS)}")
    too_large = f"too large: a scene may take at most {MAX_BYTES // MIB} MiB, also when decompressed"
    if size > MAX_BYTES:
        raise ValueError(too_large)
    with gzip.open(path) if suffix.endswith(".gz") else path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(too_large)
    return _PARSERS[suffix](content)
