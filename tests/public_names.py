"""The public names, arguments and flags as lines of text. To pin what has been added, in each environment:

python -m tests.public_names
"""

import argparse
import dataclasses
import enum
import importlib
import importlib.util
import inspect
import json
from pathlib import Path

import gymnasium
import pydantic

import jaxenv
from jaxenv.cli.main import _parser
from jaxenv.games import BUILT_IN

PINNED = Path(__file__).with_suffix(".json")
WITH_GYMNAX = ["jaxenv.adapters.gymnax", "jaxenv.adapters.jaxmarl"]
MODULES = [
    "jaxenv",
    *(
        f"jaxenv.{name}"
        for name in ("kit", "levels", "samplers", "specs", "testing", "training", "viewer", "wrappers")
    ),
    *(f"jaxenv.games.{name}" for name in BUILT_IN),
    *(f"jaxenv.adapters.{name}" for name in ("dm_env", "gymnasium", "pettingzoo", "sb3", "teams")),
    *(
        f"jaxenv.compat.{name}"
        for name in ("microrts", "nmmo", "nmmo2", "pistonball_v6", "pufferdrive", "pysc2")
    ),
]
SECTIONS = [*MODULES, "command", "games"]


def pinned():
    return json.loads(PINNED.read_text("utf-8"))


def found(section):
    if section == "command":
        return commands()
    if section == "games":
        ids = [name for name in gymnasium.registry if name.startswith("jaxenv/")]
        bots = [f"{game}: {', '.join(sorted(jaxenv.make(game).bots))}" for game in BUILT_IN]
        return sorted(ids) + bots + list(importlib.import_module("jaxenv.training").built_in_configs())
    module = importlib.import_module(section)
    return [line for name in sorted(module.__all__) for line in described(name, getattr(module, name))]


def commands():
    (choices,) = (
        action.choices for action in _parser()._actions if isinstance(action, argparse._SubParsersAction)
    )
    return [
        " ".join(
            [
                name,
                *(" ".join(action.option_strings) or action.dest.upper() for action in parser._actions[1:]),
            ]
        )
        for name, parser in choices.items()
    ]


def described(name, value):
    if isinstance(value, enum.EnumType):
        return [f"{name}: {', '.join(f'{member.name}={member.value}' for member in value)}"]
    if not isinstance(value, type):
        return [name + arguments(value) if inspect.isfunction(value) else name]
    if issubclass(value, pydantic.BaseModel):
        return [f"{name}: {', '.join(value.model_fields)}"]
    # What it inherits from a public class is listed under that.
    bases = [
        value,
        *(
            base
            for base in value.__mro__[1:]
            if base.__module__.startswith("jaxenv") and base.__name__ not in jaxenv.__all__
        ),
    ]
    fields = (
        {field.name for field in dataclasses.fields(value)}
        if dataclasses.is_dataclass(value)
        else getattr(value, "_fields", ())
    )
    members = {member for base in bases for member in vars(base) if not member.startswith("_")} - {
        *fields,
        "replace",
    }
    overrides = {member for base in value.__mro__[1:] if base not in bases for member in vars(base)}
    return [name + arguments(value)] + [
        f"{name}.{member}"
        + (
            arguments(getattr(value, member))
            if inspect.isroutine(getattr(value, member)) and callable(getattr(value, member))
            else ""
        )
        for member in sorted(members - overrides)
    ]


def arguments(function):
    def plain(parameter):
        simple = parameter.default is parameter.empty or isinstance(
            parameter.default, int | float | str | tuple | None
        )
        return parameter.replace(annotation=parameter.empty, default=parameter.default if simple else ...)

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # it inherits a built-in type's constructor
        return ""
    return str(inspect.Signature([plain(each) for each in parameters if each.name != "self"]))


if __name__ == "__main__":
    sections = WITH_GYMNAX if importlib.util.find_spec("gymnax") else SECTIONS
    merged = (pinned() if PINNED.exists() else {}) | {section: found(section) for section in sections}
    PINNED.write_text(json.dumps(merged, indent=1) + "\n", "utf-8")
