"""Bots by name: a game's own, and those that users register for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from jaxenv.core.plugins import how_to_register, load_plugins
from jaxenv.core.policies import GameBot, Policy
from jaxenv.kit import unknown

if TYPE_CHECKING:
    from jaxenv.core.environment import Environment

BotFactory: TypeAlias = Callable[[Any], Policy]
"""It gets the game, without wrappers, and returns the bot."""


# By the import path of the game's class, and then by the bot's name.
_bots: dict[str, dict[str, BotFactory]] = {}


def import_path(definition: Callable[..., Any] | str) -> str:
    """Equal for a class or a function that is defined again, as when a notebook cell is run twice."""
    if isinstance(definition, str):
        return definition
    return f"{definition.__module__}:{getattr(definition, '__qualname__', definition)}"


def add_bot(game_class: type, name: str, factory: BotFactory) -> None:
    """Offer the bot that `factory` makes, under `name`, to `game_class` and its subclasses."""
    factories = _bots.setdefault(import_path(game_class), {})
    if name in factories and import_path(factories[name]) != import_path(factory):
        raise ValueError(f"The bot's name {name!r} is taken by {import_path(factories[name])}")
    factories[name] = factory


def require_name_free(env: "Environment", name: str) -> None:
    """Raise if the game has a bot of its own by that name."""
    if name in env.bots:
        game = type(env.unwrapped).__name__
        raise ValueError(f"{game} has its own bot {name!r}; register yours under another name")


def bot_names(env: "Environment") -> list[str]:
    """The names that `env.bot` accepts: the game's own, and then the registered ones."""
    return list(dict.fromkeys([*env.bots, *_registered_for(env)]))


def find_bot(env: "Environment", name: str) -> Policy:
    """What `env.bot` returns."""
    names = bot_names(env)
    refused = getattr(env.unwrapped, "refused_bots", {})
    if name not in names and name in refused:
        raise ValueError(refused[name])
    if name not in names:
        raise ValueError(f"{unknown('bot', name, names)} {how_to_register('bot')}")
    factory = _registered_for(env).get(name)
    if factory is None:
        return env.bots[name]
    require_name_free(env, name)  # a game's own bots may depend on its options
    policy = factory(env.unwrapped)
    if not isinstance(policy, Policy):
        raise TypeError(f"The factory of the bot {name!r} must return a jaxenv.Policy, not {policy!r:.80}")
    return policy if policy.views_state else GameBot(policy)


def _registered_for(env: "Environment") -> dict[str, BotFactory]:
    load_plugins()
    factories: dict[str, BotFactory] = {}
    for game_class in reversed(type(env.unwrapped).__mro__):
        factories |= _bots.get(import_path(game_class), {})
    return factories
