"""Games by name, and the bots that users add to them."""

import inspect
import pkgutil
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, get_args

from jaxenv.core.bots import BotFactory, add_bot, import_path, require_name_free
from jaxenv.core.environment import Environment
from jaxenv.core.named import hashable
from jaxenv.core.plugins import how_to_register, load_plugins
from jaxenv.kit import unknown

Factory: TypeAlias = Callable[..., Environment]

_games: dict[str, Factory | str] = {}


def register(name: str, factory: Factory | str) -> None:
    """Add a game.

    Args:
        name: What `make`, a config and the command call it.
        factory: Takes the game's options as keywords. As a "module:name" string it is imported at first use.
    """
    if name in _games and import_path(_games[name]) != import_path(factory):
        raise ValueError(f"The name {name!r} is taken by {import_path(_games[name])}")
    _games[name] = factory


def register_bot(game: str, name: str, factory: BotFactory) -> None:
    """Add a bot, which can then be named wherever one of the game's own can.

    Args:
        game: A registered game's name. The bot is for every environment of that class, wrapped or not.
        name: Letters, digits, `_` and `-`. It cannot be the name of one of the game's own bots.
        factory: Takes the game, without wrappers, and returns a Policy.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name):  # anything else may be a run's path
        raise ValueError(f"A bot's name has only letters, digits, _ and -, unlike {name!r}")
    if not callable(factory):
        raise TypeError(f"A bot's factory takes the game and returns a Policy, unlike {factory!r:.80}")
    game_factory = _resolved(game) if game in _games else factory_of(game)
    try:
        env = game_factory()
    except (TypeError, ValueError):  # it needs options, so a clash of names shows when the bot is looked up
        if not isinstance(game_factory, type):
            raise
        add_bot(game_factory, name, factory)
    else:
        require_name_free(env, name)
        add_bot(type(env.unwrapped), name, factory)


def registered() -> list[str]:
    """The names that `make` accepts, those of installed plugins included."""
    load_plugins()
    return sorted(_games)


def factory_of(name: str) -> Factory:
    """What builds the game of that name."""
    load_plugins()
    if name not in _games:
        raise ValueError(f"{unknown('game', name, registered())} {how_to_register('game')}")
    return _resolved(name)


def _resolved(name: str) -> Factory:
    factory = _games[name]
    return pkgutil.resolve_name(factory) if isinstance(factory, str) else factory


def name_of(env: Environment) -> str:
    """The name under which an environment's class is registered."""
    load_plugins()
    for name in sorted(_games, key=lambda name: isinstance(_games[name], str)):  # import no more than needed
        if factory_of(name) is type(env):
            return name
    raise ValueError(f"{type(env).__name__} is not registered; call jaxenv.register with the class")


def make(name: str, /, **options: Any) -> Environment:
    """Build a game. Nothing is compiled or put on a device.

    Args:
        name: One of `registered()`.
        options: The game's own, which `jaxenv spec NAME` lists.
    """
    factory = factory_of(name)
    accepted = inspect.signature(factory).parameters
    if not any(option.kind is option.VAR_KEYWORD for option in accepted.values()):
        misspelt = [option for option in options if option not in accepted]
        if misspelt:
            raise ValueError(unknown(f"{name} option", misspelt[0], accepted))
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


def upgraded_options(name: str, version: object, options: Mapping[str, Any]) -> dict[str, Any]:
    """Options that were stored under that `version` of a game, as it needs them today to play alike."""
    upgrade = getattr(factory_of(name), "upgraded_options", None) if name in registered() else None
    return dict(options) if upgrade is None else upgrade(version, options)


def make_from_plain(name: str, options: Mapping[str, Any]) -> Environment:
    """`make` for options from a file, in which a list is a tuple and a keyword may be in any letter case."""
    accepted = inspect.signature(factory_of(name)).parameters

    def as_declared(option: str, value: Any) -> Any:
        keywords = get_args(accepted[option].annotation) if option in accepted else ()
        typed = value.strip().lower() if isinstance(value, str) else None
        return next((each for each in keywords if isinstance(each, str) and each.lower() == typed), value)

    return make(name, **{option: as_declared(option, hashable(value)) for option, value in options.items()})
