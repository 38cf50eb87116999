"""Configs as TOML files, with overrides, and with errors that name the key."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import tomli_w

from jaxenv.kit import unknown, user_path
from jaxenv.training.config import Config, GameConfig, ValueHeadConfig
from jaxenv.training.runs.config_paths import RUN_SETTINGS, with_absolute_paths
from jaxenv.training.runs.option_types import OptionType, game_option_types, typed_values

MAX_BYTES = 2**20

_ABOVE_THE_TABLES = ("seed", "algorithm", "init")
_LISTS_OF_TABLES = ("wrappers", "value_heads")

_PACKAGE = Path(__file__).parents[2]


def built_in_configs() -> dict[str, Path]:
    """The files of `configs/`, which a wheel holds inside the package and a clone beside it."""
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_config(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """The config in a file, or a built-in one by name, with overrides such as `{"ppo.epochs": 4}`.

    Paths in the file are relative to the file, and those in overrides to the working directory.
    """
    path = _find(source)
    tables = _tables_in(path)
    overrides = {_plain_setting(name): value for name, value in (overrides or {}).items()}
    for name, value in overrides.items():
        _override(tables, name, _as_text(value) if name in RUN_SETTINGS else value)
    _drop_outdated_weights(tables, overrides)

    def folder_of(setting: str) -> Path:
        is_overridden = setting in overrides or setting.partition(".")[0] in overrides
        return Path() if is_overridden else path.parent

    return with_absolute_paths(checked_config(tables), folder_of)


def _drop_outdated_weights(tables: dict[str, Any], overrides: Mapping[str, Any]) -> None:
    """A file's weights cannot be meant for another number of opponents."""
    if "league.opponents" in overrides and "league.weights" not in overrides:
        league = tables["league"]
        if np.size(league.get("weights", ())) != np.size(league["opponents"]):
            league.pop("weights", None)


def typed_overrides(source: str | os.PathLike[str], words: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """Overrides for a config from the words of a command line, each read as its setting's type asks."""
    words = {_plain_setting(name): given for name, given in words.items()}
    game = _tables_in(_find(source)).get("game")
    stored_name = game.get("name") if isinstance(game, dict) else None
    game_name = words["game.name"][0] if "game.name" in words else stored_name
    game_name = GameConfig(name=game_name).name if isinstance(game_name, str) else None
    types = {f"game.{name}": declared for name, declared in game_option_types(game_name).items()}
    types |= {"algorithm": OptionType.of(str), "init": OptionType.of(str)}
    for table, model in Config.model_fields.items():
        for key, field in getattr(model.annotation, "model_fields", {}).items():
            types[f"{table}.{key}"] = OptionType.of(field.annotation)
    return typed_values(words, types)


def settings_in(path: Path) -> Config:
    """The config in a file, with its paths as they are written."""
    return checked_config(_tables_in(path))


def checked_config(tables: Mapping[str, Any]) -> Config:
    try:
        return Config.model_validate(tables)
    except pydantic.ValidationError as error:
        # A misspelt table is the cause of the missing one.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise ValueError(" ".join(map(_explain, problems))) from None


def as_toml(config: Config) -> str:
    return tomli_w.dumps(config.model_dump(mode="json", exclude_none=True))


def flat_settings(config: Config) -> dict[str, Any]:
    """Every value, under the name that overrides it."""
    settings: dict[str, Any] = {}
    for name, value in config.model_dump(mode="json").items():
        is_table = isinstance(value, dict)
        settings |= {f"{name}.{key}": each for key, each in value.items()} if is_table else {name: value}
    return settings


def _find(source: str | os.PathLike[str]) -> Path:
    path, built_in = user_path(source), built_in_configs()
    if path.is_file():
        return path
    name = _plain(path.name).removesuffix(".toml")
    if name in built_in and path.parent in (Path(), Path("configs")):
        return built_in[name]
    raise ValueError(f"There is no file {path}. " + unknown("built-in config", name, built_in))


def _tables_in(path: Path) -> dict[str, Any]:
    try:
        return _with_plain_keys(_read(path))
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _override(tables: dict[str, Any], name: str, value: Any) -> None:
    *parents, key = name.split(".")
    table = tables
    for parent in parents:
        table = table.setdefault(parent, {})
        if not isinstance(table, dict):
            raise ValueError(f"Cannot set {name}, because {parent} is not a table")
    table[key] = value


def _as_text(runs: Any) -> Any:
    """An override from Python may give a run as a Path."""
    if isinstance(runs, list | tuple):
        return [_as_text(each) for each in runs]
    return str(user_path(runs).absolute()) if isinstance(runs, os.PathLike) else runs


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"too large: a config may take at most {MAX_BYTES >> 20} MiB")
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save it with that encoding") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"not valid TOML: {error}") from None


def _plain(key: str) -> str:
    return "_".join(key.lower().replace("-", " ").split())


def _plain_setting(name: str) -> str:
    return ".".join(map(_plain, name.split(".")))


def _with_plain_keys(table: dict[str, Any], levels: int = 2) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        if _plain(key) in plain:
            raise ValueError(f"{_plain(key)} is given twice, in different spellings")
        is_table = isinstance(value, dict) and levels > 1
        plain[_plain(key)] = _with_plain_keys(value, levels - 1) if is_table else value
        if _plain(key) in _LISTS_OF_TABLES and isinstance(value, list):
            plain[_plain(key)] = [
                _with_plain_keys(each, 1) if isinstance(each, dict) else each for each in value
            ]
    return plain


def _explain(problem: Any) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "missing":
        return f"The config needs {key}."
    if problem["type"] == "model_type":
        return f"{key} must be a table, [{key}], not {problem['input']!r}."
    if problem["type"] == "value_error":
        place = f"[{key}]" if isinstance(problem["input"], dict) else key
        return f"In {place}, {problem['ctx']['error']}."
    if problem["type"] == "literal_error":
        return unknown(key, problem["input"], re.findall(r"'(\w+)'", problem["ctx"]["expected"]))
    if problem["type"] != "extra_forbidden":
        return f"{key} {problem['msg'].removeprefix('Input ')}, not {problem['input']!r}."
    tables = {
        name: getattr(field.annotation, "model_fields", {}) for name, field in Config.model_fields.items()
    }
    *parent, last = problem["loc"]
    if "value_heads" in parent:
        return unknown("key of a value head", last, ValueHeadConfig.model_fields)
    if last in _ABOVE_THE_TABLES:
        return f"Unknown key {key!r}. Did you mean {last!r}, above the first table?"
    homes = [name for name, keys in tables.items() if last in keys]
    if homes:
        return f"Unknown key {key!r}. Did you mean '{homes[0]}.{last}'?"
    return unknown("key", key, [f"{parent[0]}.{each}" for each in tables[parent[0]]] if parent else tables)
