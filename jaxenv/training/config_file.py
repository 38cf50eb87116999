"""Configs as TOML files, with overrides, and with errors that name the key."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic
import tomli_w

from jaxenv.core.errors import unknown
from jaxenv.core.files import user_path
from jaxenv.training.config import Config

MAX_BYTES = 2**20

_PACKAGE = Path(__file__).parents[1]


def built_in_configs() -> dict[str, Path]:
    """The files of `configs/`, which a wheel holds inside the package and a clone beside it."""
    folder = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_config(source: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Config:
    """The config in a file, or a built-in one by name, with overrides such as `{"ppo.epochs": 4}`."""
    path = _find(source)
    try:
        tables = _with_absolute_paths(_with_plain_keys(_read(path)), path.parent)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    for dotted, value in (overrides or {}).items():
        *parents, key = map(_plain, dotted.split("."))
        table = tables
        for parent in parents:
            table = table.setdefault(parent, {})
            if not isinstance(table, dict):
                raise ValueError(f"Cannot set {dotted}, because {parent} is not a table")
        table[key] = value
    return checked_config(_with_absolute_paths(tables, Path.cwd()))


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
    tables = config.model_dump(mode="json")
    return {"seed": tables.pop("seed")} | {
        f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()
    }


def _find(source: str | os.PathLike[str]) -> Path:
    path, built_in = user_path(source), built_in_configs()
    if path.is_file():
        return path
    name = _plain(path.name).removesuffix(".toml")
    if name in built_in and path.parent in (Path(), Path("configs")):
        return built_in[name]
    raise ValueError(f"There is no file {path}. " + unknown("built-in config", name, built_in))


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


def _with_plain_keys(table: dict[str, Any], levels: int = 2) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        if _plain(key) in plain:
            raise ValueError(f"{_plain(key)} is given twice, in different spellings")
        is_table = isinstance(value, dict) and levels > 1
        plain[_plain(key)] = _with_plain_keys(value, levels - 1) if is_table else value
    return plain


def _with_absolute_paths(tables: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Files among the game's options and runs among the opponents, so that a run opens from anywhere."""

    def located(value: Any, key: str) -> Any:
        if isinstance(value, list | tuple):
            return [located(each, key) for each in value]
        if not isinstance(value, str | os.PathLike):
            return value
        path = folder / user_path(value)
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for text that is too long for a name
            return value
        is_saved = (path / "checkpoints").is_dir() or path.parent.name == "checkpoints"
        # A bare word may be a keyword, so it is a folder only where nothing else is expected.
        is_data = bool(path.suffix or key == "scenes")
        return str(path.resolve()) if (is_saved if key == "opponents" else is_data) else value

    game, league = tables.get("game"), tables.get("league")
    if isinstance(game, dict):
        game.update({key: located(value, key) for key, value in game.items()})
    if isinstance(league, dict) and "opponents" in league:
        league["opponents"] = located(league["opponents"], "opponents")
    return tables


def _explain(problem: Any) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "missing":
        return f"The config needs {key}."
    if problem["type"] == "model_type":
        return f"{key} must be a table, [{key}], not {problem['input']!r}."
    if problem["type"] == "value_error":
        return f"In [{key}], {problem['ctx']['error']}."
    if problem["type"] == "literal_error":
        return unknown(key, problem["input"], re.findall(r"'(\w+)'", problem["ctx"]["expected"]))
    if problem["type"] != "extra_forbidden":
        return f"{key} {problem['msg'].removeprefix('Input ')}, not {problem['input']!r}."
    tables = {
        name: getattr(field.annotation, "model_fields", {}) for name, field in Config.model_fields.items()
    }
    *parent, last = problem["loc"]
    if last == "seed":
        return f"Unknown key {key!r}. Did you mean 'seed', above the first table?"
    for name in (name for name, keys in tables.items() if last in keys):
        return f"Unknown key {key!r}. Did you mean '{name}.{last}'?"
    return unknown("key", key, [f"{parent[0]}.{each}" for each in tables[parent[0]]] if parent else tables)
