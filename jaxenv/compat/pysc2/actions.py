"""Functions, their arguments, and calls of them."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from jaxenv.games.sc2.config.functions import function_table
from jaxenv.games.sc2.rules import arguments
from jaxenv.games.sc2.rules.interface import CHOICE_SIZES, CHOICES

MAX_TAGS = 512


class ActionSpace(Enum):
    FEATURES = 1
    RGB = 2
    RAW = 3


class ArgumentType(NamedTuple):
    id: int
    name: str
    sizes: tuple[int, ...]


class Arguments(NamedTuple):
    screen: ArgumentType
    minimap: ArgumentType
    screen2: ArgumentType
    queued: ArgumentType
    control_group_act: ArgumentType
    control_group_id: ArgumentType
    select_point_act: ArgumentType
    select_add: ArgumentType
    select_unit_act: ArgumentType
    select_unit_id: ArgumentType
    select_worker: ArgumentType
    build_queue_id: ArgumentType
    unload_id: ArgumentType


class RawArguments(NamedTuple):
    world: ArgumentType
    queued: ArgumentType
    unit_tags: ArgumentType
    target_unit_tag: ArgumentType


class FunctionCall(NamedTuple):
    function: int
    arguments: list[list[int]]


class Function(NamedTuple):
    id: int
    name: str
    ability_id: int
    general_id: int
    args: list[ArgumentType]
    raw: bool

    def __call__(self, *values: Any) -> FunctionCall:
        function = function_table(self.raw)[self.id]
        arguments.require_count(function, values)
        lists = []
        for name, value in zip(function.arguments, values, strict=True):
            choices = CHOICES.get(name)
            if isinstance(choices, tuple) and isinstance(value, str) and value not in choices:
                raise KeyError(f"{name} is one of {', '.join(choices)}, not {value!r}")
            lists.append([int(number) for number in arguments.numbers(function, name, value)])
            if isinstance(choices, tuple):
                arguments.require_within(function, name, lists[-1], CHOICE_SIZES[name])
        return FunctionCall(self.id, lists)


class Functions:
    """Indexed by id or by name, and with an attribute for each name."""

    def __init__(self, types: Arguments | RawArguments) -> None:
        raw = isinstance(types, RawArguments)
        self._by_id = [
            Function(*each[:4], [getattr(types, name) for name in each.arguments], raw)
            for each in function_table(raw)
        ]
        self._by_name = {function.name: function for function in self._by_id}

    def __getitem__(self, key: Any) -> Function:
        return self._by_name[key] if isinstance(key, str) else self._by_id[key]

    def __getattr__(self, name: str) -> Function:
        if name not in vars(self).get("_by_name", ()):
            raise AttributeError(f"There is no function {name!r}")
        return self._by_name[name]

    def __iter__(self) -> Iterator[Function]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Functions) and self._by_id == other._by_id


class ValidActions(NamedTuple):
    types: Arguments | RawArguments
    functions: Functions


def _valid_actions(kind: Any, sizes: Mapping[str, Sequence[int]]) -> ValidActions:
    types = kind(*(ArgumentType(index, name, tuple(sizes[name])) for index, name in enumerate(kind._fields)))
    return ValidActions(types, Functions(types))


def feature_actions(screen: Sequence[int], minimap: Sequence[int]) -> ValidActions:
    return _valid_actions(
        Arguments, {"screen": screen, "minimap": minimap, "screen2": screen, **CHOICE_SIZES}
    )


def raw_actions(world: Sequence[int], most_units: int) -> ValidActions:
    sizes = {"world": world, "queued": (2,), "unit_tags": (most_units,), "target_unit_tag": (MAX_TAGS,)}
    return _valid_actions(RawArguments, sizes)


TYPES, FUNCTIONS = feature_actions((0, 0), (0, 0))
RAW_TYPES, RAW_FUNCTIONS = raw_actions((0, 0), MAX_TAGS)
