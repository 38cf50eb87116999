"""The files and folders that a config names. They are made absolute, so that a run opens from anywhere."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from jaxenv.core import registry
from jaxenv.core.bots import bot_names
from jaxenv.kit import user_path
from jaxenv.training.config import Config
from jaxenv.training.runs.baselines import baseline_named
from jaxenv.training.runs.option_types import OptionType, game_option_types, looks_like_path

# The settings that may name other runs.
RUN_SETTINGS = ("init", "teacher.policy", "league.opponents", "evaluation.opponents")

_NAME_OF_A_PATH = re.compile(r"(.*_)?(path|file|dir|directory|folder|scene)s?")


def with_absolute_game_paths(config: Config, folder_of: Callable[[str], Path] = lambda _: Path()) -> Config:
    """`folder_of` gives the folder that a setting such as "game.map" is relative to."""
    types = game_option_types(config.game.name)

    def locate_option(place: str, given: Any) -> Any:
        name, _, key = place.partition(".")
        folder, declared = folder_of(f"game.{name}"), types.get(name, OptionType())
        if key and declared.takes_any_table:
            declared = OptionType()
        return _located_option(given, folder, name, declared)

    return _with_game_paths(config, locate_option)


def with_absolute_paths(config: Config, folder_of: Callable[[str], Path] = lambda _: Path()) -> Config:
    """The same for the game's options and for the other runs that the config names."""
    config = with_absolute_game_paths(config, folder_of)

    @cache
    def bots() -> set[str]:
        if config.game.name not in registry.registered():
            return set()
        return set(bot_names(registry.make_from_plain(config.game.name, config.game.options)))

    def locate_run(setting: str, name: str) -> str:
        if baseline := baseline_named(name):  # it stays a name, which holds wherever the package lies
            return baseline
        folder = folder_of(setting)
        if setting == "init" or re.search(r"[/\\]|^[.~]", name):
            return _absolute(name, folder)
        # Only a game that has been made knows its bots, so it is asked only if a folder has the name too.
        is_run = name and _exists(name, folder) and name not in bots()
        return _absolute(name, folder) if is_run else name

    return _with_runs(config, locate_run)


def paths_in(value: Any) -> Iterator[str]:
    """The absolute paths in the value of a setting."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from paths_in(item)
    elif isinstance(value, str) and Path(value).is_absolute() and Path(value).name:
        yield value


def paths_from_run(config: Config, run: Path) -> dict[str, str]:
    """Each path of a config, and the way to it from the run's folder."""
    ways = {}
    for path in paths_in([config.game.options, *(attrgetter(name)(config) for name in RUN_SETTINGS)]):
        with contextlib.suppress(ValueError):  # there is no way between two drives of Windows
            ways[path] = Path(os.path.relpath(path, run.resolve())).as_posix()
    return ways


def with_moved_paths(config: Config, run: Path, ways: Mapping[str, str]) -> Config:
    """The config with the files that have moved along with `run`. `ways` is what `paths_from_run` gave."""

    def moved(_setting: str, path: Any) -> Any:
        if path not in ways:
            return path
        there = Path(_absolute(ways[path], run))
        # A way such as "../.." leads to some folder from anywhere, so the name must fit too.
        has_moved = there.exists() and (there.name == Path(path).name or not Path(path).exists())
        return str(there) if has_moved else path

    return _with_runs(_with_game_paths(config, moved), moved)


def _located_option(given: str | os.PathLike[str], folder: Path, name: str, declared: OptionType) -> Any:
    if isinstance(given, os.PathLike):
        return _absolute(given, folder)
    if not given or declared.is_keyword(given):
        return given
    if declared.takes_paths:
        # A word that names nothing is left to the game, which may know it or can suggest the nearest one.
        is_path = looks_like_path(given) or not declared.takes_any_text or _exists(given, folder)
    else:
        # Plain text counts only if it names something, and it or the option's name has the form for that.
        has_the_form = re.search(r"\w[/\\.]\w|\./\w", given) or _NAME_OF_A_PATH.fullmatch(name)
        is_path = declared.takes_any_text and bool(has_the_form) and _exists(given, folder)
    return _absolute(given, folder) if is_path else given


def _exists(word: str, folder: Path) -> bool:
    """Whether it names something in `folder`, or in the working directory, where a game would look."""
    path = os.path.expanduser(word)  # noqa: PTH111
    return os.path.exists(folder / path) or os.path.exists(path)  # noqa: PTH110 - Path raises for long text


def _absolute(path: str | os.PathLike[str], folder: Path) -> str:
    return os.path.realpath(folder / user_path(path))


def _with_game_paths(config: Config, change: Callable[[str, Any], Any]) -> Config:
    """With `change(place, value)` for each text or path in the options. In a table, it is "option.key"."""

    def changed(name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            items = [changed(name, item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, dict):
            return {key: changed(f"{name}.{key}", item) for key, item in value.items()}
        return change(name, value) if isinstance(value, str | os.PathLike) else value

    options = {name: changed(name, value) for name, value in config.game.options.items()}
    return config.model_copy(update={"game": config.game.model_copy(update=options)})


def _with_runs(config: Config, change: Callable[[str, str], str]) -> Config:
    """With `change(setting, name)` for each name that may be a run's."""
    for setting in RUN_SETTINGS:
        given = attrgetter(setting)(config)
        if isinstance(given, tuple):
            config = _with_setting(config, setting, tuple(change(setting, name) for name in given))
        elif given is not None:
            config = _with_setting(config, setting, change(setting, given))
    if len(set(config.league.opponents)) < len(config.league.opponents):
        raise ValueError("league.opponents names a run twice; give it a larger entry in weights instead")
    return config


def _with_setting(table: Any, setting: str, value: Any) -> Any:
    key, _, rest = setting.partition(".")
    return table.model_copy(update={key: _with_setting(getattr(table, key), rest, value) if rest else value})
