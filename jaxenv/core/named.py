"""Tables of factories by name. A config holds only such names, so opening one never runs code."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from jaxenv.core.bots import import_path
from jaxenv.core.plugins import how_to_register, load_plugins
from jaxenv.kit import unknown

Factory = Callable[..., Any]


class Registry:
    """The built-in factories of one kind, and those that users add."""

    def __init__(self, kind: str, setting: str, built_in: Mapping[str, Factory]) -> None:
        """`kind` is such as "network", and `setting` is the key that names one in a config."""
        self._kind = kind
        self._setting = setting
        self.factories = dict(built_in)

    def add(self, name: str, factory: Factory) -> None:
        """Add a factory. It may be added again, as when a notebook's cell is run twice."""
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise ValueError(f"The {self._kind}'s name may have only small letters, digits and _: {name!r}")
        if not callable(factory):
            raise TypeError(f"The {self._kind} {name!r} must be a class or a function, not {factory!r:.80}")
        taken_by = import_path(self.factories.get(name, factory))
        if taken_by != import_path(factory):
            raise ValueError(f"The {self._kind}'s name {name!r} is taken by {taken_by}")
        self.factories[name] = factory

    def find(self, name: str) -> Factory:
        """The factory of that name, which may come from an installed plugin."""
        if name not in self.factories:
            load_plugins()
        if name not in self.factories:
            raise ValueError(f"{unknown(self._setting, name, self.factories)} {how_to_register(self._kind)}")
        return self.factories[name]


def call_with_options(
    what: str, factory: Factory, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> Any:
    """`factory(*arguments, **options)` for options from a file, with an error that names a wrong one."""
    accepted = list(inspect.signature(factory).parameters.values())[len(arguments) :]
    if not any(each.kind is each.VAR_KEYWORD for each in accepted):
        _require_known(what, options, [each.name for each in accepted])
    named = [each for each in accepted if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    missing = [each.name for each in named if each.default is each.empty and each.name not in options]
    if missing:
        raise ValueError(f"The {what} needs the option {missing[0]!r}")
    return factory(*arguments, **{name: hashable(value) for name, value in options.items()})


def hashable(value: Any) -> Any:
    """A value from a file with tuples for its lists, so that what holds it can be a static argument."""
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def _require_known(what: str, options: Mapping[str, Any], names: Collection[str]) -> None:
    misspelt = [option for option in options if option not in names]
    if misspelt and not names:
        raise ValueError(f"The {what} takes no options, and was given {misspelt[0]!r}")
    if misspelt:
        raise ValueError(unknown(f"option of the {what}", misspelt[0], names))
