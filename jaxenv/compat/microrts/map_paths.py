"""Finding the maps that scripts name by their path within the engine's folder, such as `maps/8x8/x.xml`."""

import os
import re
from pathlib import Path

from jaxenv.games.microrts.levels.map_sets import MapSource
from jaxenv.kit import user_path

FOLDER_VARIABLE = "JAXENV_MICRORTS_PATH"

# The original's files that equal a built-in map. The name with an A is a copy of the one without.
_BUILT_IN = re.compile(
    r"""maps/
    (?: 4x4/(?P<small>basesWorkers4x4)
      | (?P<size>8x8|16x16)/(?P<large>basesWorkers(?P=size))A?
    )\.xml""",
    re.VERBOSE,
)


def find_map(source: MapSource, microrts_path: str | os.PathLike[str] | None) -> MapSource:
    """A file in the engine's folder, else one in the working directory, else the built-in map that equals it.

    Args:
        source: Anything but a path that begins with `maps/` is returned as it is.
        microrts_path: The engine's folder, or its `maps`. By default that in the variable FOLDER_VARIABLE.
    """
    if not isinstance(source, str | os.PathLike):
        return source
    path = os.fspath(source).replace("\\", "/").removeprefix("./")
    if not path.startswith("maps/"):
        return source
    maps = _maps_folder(microrts_path or os.environ.get(FOLDER_VARIABLE, "").strip())
    in_engine = [] if maps is None else [maps / path.removeprefix("maps/")]
    for file in [*in_engine, Path(path)]:
        if file.is_file():
            return file
    if built_in := _BUILT_IN.fullmatch(path):
        return built_in["small"] or built_in["large"]
    advice = f"Set {FOLDER_VARIABLE}, or microrts_path=, to the folder of MicroRTS that holds `maps`."
    raise ValueError(
        f"{path}: cannot read the map: " + (advice if maps is None else f"{maps} has no such file.")
    )


def _maps_folder(given: str | os.PathLike[str]) -> Path | None:
    if not given:
        return None
    folder = user_path(given)
    if not folder.is_dir():
        raise ValueError(f"{folder} is no folder, but microrts_path or {FOLDER_VARIABLE} names it")
    return folder / "maps" if (folder / "maps").is_dir() else folder
