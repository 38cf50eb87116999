"""Loading the installed packages that register games, bots, wrappers, networks and algorithms."""

import importlib.metadata
import warnings
from functools import cache

GROUP = "jaxenv.plugins"

_broken: list[str] = []


def load_plugins() -> None:
    """Load every entry point of the group that has not been tried. A broken one gives a warning."""
    waiting = _waiting()
    # Each leaves the list before it runs, because it may itself look up a name that a later one registers.
    while waiting:
        _load(waiting.pop(0))


def how_to_register(what: str) -> str:
    """The end of the message for an unknown name. `what` is such as "game" or "bot"."""
    advice = f"For your own {what}, import the code that registers it, or pass --import to the command."
    return " ".join([advice, *(f"The plugin {name!r} failed to load." for name in _broken)])


@cache
def _waiting() -> list[importlib.metadata.EntryPoint]:
    return sorted(importlib.metadata.entry_points(group=GROUP), key=lambda entry: entry.name)


def _load(entry: importlib.metadata.EntryPoint) -> None:
    """Import the entry's module, and call its function if it names one."""
    try:
        loaded = entry.load()
        if entry.attr:
            loaded()
    except Exception as error:  # one broken package must not take the other games with it
        _broken.append(entry.name)
        cause = f"{type(error).__name__}: {error}"
        message = f"The jaxenv plugin {entry.name!r} ({entry.value}) failed to load: {cause}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
