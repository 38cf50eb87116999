"""Functions, their arguments, and calls of them."""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, IntEnum
from typing import Any, NamedTuple

from jaxenv.games.sc2.config.functions import function_table
from jaxenv.games.sc2.rules import arguments
from jaxenv.games.sc2.rules.interface import CHOICE_SIZES, CHOICES

MAX_TAGS = 512
"""The most units that a raw action can name."""


class ActionSpace(Enum):
    """What actions address: pixels of the feature layers, pixels of the RGB images, or raw units."""

    FEATURES = 1
    RGB = 2
    RAW = 3


def _choices(argument: str) -> Any:
    """The named values of an argument, such as `SelectAdd` for "select_add"."""
    return IntEnum(argument.title().replace("_", ""), CHOICES[argument], start=0, module=__name__)  # type: ignore[call-overload]


Queued = _choices("queued")
ControlGroupAct = _choices("control_group_act")
SelectPointAct = _choices("select_point_act")
SelectAdd = _choices("select_add")
SelectUnitAct = _choices("select_unit_act")
SelectWorker = _choices("select_worker")


class ArgumentType(NamedTuple):
    """One kind of argument that functions take."""

    id: int
    """Its index in `Arguments` or `RawArguments`."""

    name: str
    """Its field there."""

    sizes: tuple[int, ...]
    """For each of its numbers, how many values there are. A point has two, x and then y."""

    def __str__(self) -> str:
        return f"{self.id}/{self.name} {list(self.sizes)}"


class Arguments(NamedTuple):
    """The kinds of argument of the feature interface."""

    screen: ArgumentType
    """A pixel of the screen."""

    minimap: ArgumentType
    """A pixel of the minimap."""

    screen2: ArgumentType
    """The opposite corner of a rectangle on the screen."""

    queued: ArgumentType
    """Whether the command is for now, or follows the unit's other orders."""

    control_group_act: ArgumentType
    """What to do with a control group."""

    control_group_id: ArgumentType
    """Which control group."""

    select_point_act: ArgumentType
    """What a click does with the unit under it."""

    select_add: ArgumentType
    """Whether to replace the selection or add to it."""

    select_unit_act: ArgumentType
    """What to do with a unit in the selection panel."""

    select_unit_id: ArgumentType
    """Which unit in that panel."""

    select_worker: ArgumentType
    """How to select idle workers."""

    build_queue_id: ArgumentType
    """Which entry of the build queue."""

    unload_id: ArgumentType
    """Which unit in a transport."""


class RawArguments(NamedTuple):
    """The kinds of argument of the raw interface."""

    world: ArgumentType
    """A point on the map, in the raw resolution."""

    queued: ArgumentType
    """Whether the command is for now, or follows the unit's other orders."""

    unit_tags: ArgumentType
    """The units that are commanded."""

    target_unit_tag: ArgumentType
    """The unit that the command aims at."""


class FunctionCall(NamedTuple):
    """One action."""

    function: int
    """The function's id."""

    arguments: list[list[int]]
    """The numbers of each of the function's arguments."""

    @classmethod
    def init_with_validation(
        cls, function: int | str, arguments: Sequence[object], raw: bool = False
    ) -> "FunctionCall":
        """The call of `function` with `arguments`, in the raw interface if `raw`. A bad one raises."""
        return (RAW_FUNCTIONS if raw else FUNCTIONS)[function](*arguments)


class Function(NamedTuple):
    """One of PySC2's functions. Call it with its arguments to make a `FunctionCall`."""

    id: int
    """Its index in `FUNCTIONS` or `RAW_FUNCTIONS`."""

    name: builtins.str
    """Its name, such as `Move_screen`."""

    ability_id: int
    """The id of the ability that it uses, or 0 if it only works the interface."""

    general_id: int
    """The id of the ability that this one is a specific form of, or 0."""

    args: list[ArgumentType]
    """The arguments that it takes, in order."""

    raw: bool
    """Whether it belongs to the raw interface."""

    def __call__(self, *values: object) -> FunctionCall:
        """A call with one of `values` for each argument: a number, a point, or the name of a choice."""
        function = function_table(self.raw)[self.id]
        arguments.require_count(function, values)
        as_numbers = []
        for name, value in zip(function.arguments, values, strict=True):
            choices = CHOICES.get(name)
            names = choices if isinstance(choices, tuple) else ()
            if names and isinstance(value, str) and value not in names:
                raise KeyError(f"{name} is one of {', '.join(names)}, not {value!r}")
            numbers = [int(number) for number in arguments.numbers(function, name, value)]
            if names:
                arguments.require_within(function, name, numbers, CHOICE_SIZES[name])
            as_numbers.append(numbers)
        return FunctionCall(self.id, as_numbers)

    def __hash__(self) -> int:
        return hash(self.id)

    def __str__(self) -> builtins.str:
        return self.str()

    def str(self, space: bool = False) -> builtins.str:
        """Its id, name and arguments. With `space`, they are padded so that lines of them align."""
        id_width, name_width = (4, 50) if space else (0, 0)
        return f"{self.id:{id_width}}/{self.name:{name_width}} ({'; '.join(map(builtins.str, self.args))})"


class Functions:
    """The functions whose arguments are `types`. Index it by id or name, or use a name as an attribute."""

    def __init__(self, types: Arguments | RawArguments) -> None:
        raw = isinstance(types, RawArguments)
        self._by_id = [
            Function(
                id=each.id,
                name=each.name,
                ability_id=each.ability_id,
                general_id=each.general_id,
                args=[getattr(types, name) for name in each.arguments],
                raw=raw,
            )
            for each in function_table(raw)
        ]
        self._by_name = {function.name: function for function in self._by_id}

    def __getitem__(self, key: int | str) -> Function:
        return self._by_name[key] if isinstance(key, str) else self._by_id[key]

    def __getattr__(self, name: str) -> Function:
        if name not in vars(self).get("_by_name", ()):  # a copy is asked before it has its attributes
            raise AttributeError(f"There is no function {name!r}")
        return self._by_name[name]

    def __iter__(self) -> Iterator[Function]:
        return iter(self._by_id)

    def __len__(self) -> int:
        return len(self._by_id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Functions) and self._by_id == other._by_id


class ValidActions(NamedTuple):
    """An agent's action spec."""

    types: Arguments | RawArguments
    """The kinds of argument, with their sizes."""

    functions: Functions
    """Every function of the interface."""


def _valid_actions(kind: type[Arguments | RawArguments], sizes: Mapping[str, Sequence[int]]) -> ValidActions:
    types = kind(*(ArgumentType(index, name, tuple(sizes[name])) for index, name in enumerate(kind._fields)))
    return ValidActions(types, Functions(types))


def feature_actions(screen: Sequence[int], minimap: Sequence[int]) -> ValidActions:
    """The spec of the feature interface. `screen` and `minimap` are each a width and a height in pixels."""
    sizes = {"screen": screen, "minimap": minimap, "screen2": screen, **CHOICE_SIZES}
    return _valid_actions(Arguments, sizes)


def raw_actions(world: Sequence[int], most_units: int) -> ValidActions:
    """The spec of the raw interface.

    Args:
        world: The map's width and height in raw coordinates.
        most_units: The size of `unit_tags`.
    """
    sizes = {"world": world, "queued": (2,), "unit_tags": (most_units,), "target_unit_tag": (MAX_TAGS,)}
    return _valid_actions(RawArguments, sizes)


TYPES, FUNCTIONS = feature_actions((0, 0), (0, 0))
RAW_TYPES, RAW_FUNCTIONS = raw_actions((0, 0), MAX_TAGS)
