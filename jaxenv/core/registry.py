"""Games by name."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, get_args

from jaxenv.core.environment import Environment
from jaxenv.kit import unknown

Factory: TypeAlias = Callable[..., Environment]

_games: dict[str, Factory | str] = {}


def register(name: str, factory: Factory | str) -> None:
    """Add a game. `factory` takes its options; as a "module:name" string it is imported at first use."""
    if name in _games and _import_path(_games[name]) != _import_path(factory):
        raise ValueError(f"The name {name!r} is taken by {_import_path(_games[name])}")
    _games[name] = factory


def _import_path(factory: Factory | str) -> str:
    """Equal for a class that is defined again, as when a notebook cell is run twice."""
    if isinstance(factory, str):
        return factory
    return f"{factory.__module__}:{getattr(factory, '__qualname__', factory)}"


def registered() -> list[str]:
    """The names that `make` accepts."""
    return sorted(_games)


def factory_of(name: str) -> Factory:
    if name not in _games:
        raise ValueError(unknown("game", name, registered()))
    factory = _games[name]
    return pkgutil.resolve_name(factory) if isinstance(factory, str) else factory


def name_of(env: Environment) -> str:
    """The name under which an environment's class is registered."""
    for name in sorted(_games, key=lambda name: isinstance(_games[name], str)):  # import no more than needed
        if factory_of(name) is type(env):
            return name
    raise ValueError(f"{type(env).__name__} is not registered; call jaxenv.register with the class")


def make(name: str, /, **options: Any) -> Environment:
    """Build a game. Nothing is compiled or put on a device."""
    factory = factory_of(name)
    accepted = inspect.signature(factory).parameters
    if not any(option.kind is option.VAR_KEYWORD for option in accepted.values()):
        for option in options.keys() - accepted.keys():
            raise ValueError(unknown(f"{name} option", option, accepted))
    return factory(**options)


def as_environment(env: Environment | str, options: Mapping[str, Any]) -> Environment:
    """For arguments that are an environment, or a game's name followed by its options."""
    if isinstance(env, str):
        return make(env, **options)
    if not isinstance(env, Environment):
        raise TypeError(f"Expected a game's name or an Environment, not a {type(env).__name__}")
    if options:
        raise TypeError(f"Options such as {next(iter(options))!r} go to jaxenv.make, or follow a game's name")
    return env


def make_from_plain(name: str, options: Mapping[str, Any]) -> Environment:
    """`make` for options from a file. Lists become tuples, so that the game can be hashed, and a keyword may
    be in any letter case.
    """
    accepted = inspect.signature(factory_of(name)).parameters

    def hashable(value: Any) -> Any:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    def as_declared(option: str, value: Any) -> Any:
        keywords = get_args(accepted[option].annotation) if option in accepted else ()
        typed = value.strip().lower() if isinstance(value, str) else None
        return next((each for each in keywords if isinstance(each, str) and each.lower() == typed), value)

    return make(name, **{option: as_declared(option, hashable(value)) for option, value in options.items()})
