"""A `jax.jit` whose compiled code belongs to an environment, and is freed with it.

`jax.jit` keeps its static arguments, and the code for each, for as long as the process lives. Every kernel
holds memory mappings, so a sweep over a few hundred environments would crash. Here an environment holds the
programs that it has run, and shares them with any environment that differs only in its `params_options`.

Those are a class attribute, which names the options that reach compiled code only through `params`. Outside
jaxenv, a subclass does not inherit them, because its own code may read them.
"""

import copy
import dataclasses
import functools
import weakref
from collections import deque
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeAlias

import jax

Function: TypeAlias = Callable[..., Any]

RECENT_PROGRAMS_KEPT = 3
"""For each function, so that a sweep which drops an environment before the next compiles only once."""


# A longer tuple, such as a sampler's weights, is compared whole, because searching it would slow each call.
_LONGEST_TUPLE_SEARCHED = 64


class CodeOwner:
    """Holds the code that has been compiled for it."""

    # True of the copy with which shared code is traced. That code may not read the default `params`.
    _traces_shared_code: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """Copies and pickles leave out what is cached, such as compiled code and arrays on a device."""
        return {name: value for name, value in vars(self).items() if not _is_cached(self, name)}

    @cached_property
    def _programs(self) -> dict[Hashable, "_Program"]:
        return {}

    @cached_property
    def _code_key(self) -> Hashable:
        # A copy holds no programs, so the key does not lead back to them.
        return _Key(_field_keys(self, []) if _is_searched(self) else copy.copy(self))


def jit_with_env(*, static_argnums: int | tuple[int, ...], **options: Any) -> Callable[[Function], Any]:
    """As `jax.jit`, for a function whose leading arguments are static and hold an environment.

    Args:
        static_argnums: The leading arguments, which are passed by position. The first environment in them,
            or in their dataclass fields, owns the code. Without one, only the latest few programs are kept.
        options: The other options of `jax.jit`.
    """
    count = 1 if isinstance(static_argnums, int) else len(static_argnums)
    assert static_argnums in (0, tuple(range(count))), "the static arguments must come first"

    def decorate(function: Function) -> Any:
        programs = _ProgramsOf(function, count, options)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return _call_hiding_static(programs.find(args, kwargs).jitted, count, args, kwargs)

        def lower(*args: Any, **kwargs: Any) -> Any:
            return _call_hiding_static(programs.find(args, kwargs).jitted.lower, count, args, kwargs)

        call.lower = lower  # type: ignore[attr-defined]
        return call

    return decorate


class _Key:
    """A value whose hash is worked out once."""

    def __init__(self, value: Hashable) -> None:
        self.value = value
        self._hash = hash(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self.value == other.value


class _Program(_Key):
    """One function, jitted for one set of static arguments. JAX frees its code when it is dropped."""

    jitted: Any


class _ProgramsOf:
    """The programs of one function that are still in use. It holds only the latest few itself."""

    def __init__(self, function: Callable[..., Any], num_static: int, options: dict[str, Any]) -> None:
        self._function = function
        self._num_static = num_static
        self._options = options
        # A WeakValueDictionary would keep each key alive, and a key may lead back to its environment.
        self._alive: weakref.WeakKeyDictionary[_Program, weakref.ref[_Program]] = weakref.WeakKeyDictionary()
        self._recent: deque[_Program] = deque(maxlen=RECENT_PROGRAMS_KEPT)

    def find(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Program:
        """The program for a call. The first environment among the static arguments keeps it."""
        owners: list[CodeOwner] = []
        key = self, _key_of(args[: self._num_static], owners)
        owned = owners[0]._programs if owners else {}
        program = owned.get(key)
        if program is None:
            program = self._shared(key, (args[self._num_static :], kwargs))
            owned[key] = program
        return program

    def _shared(self, key: Hashable, arguments: Any) -> _Program:
        """The program for these shapes. One for every shape would grow for as long as a sweep goes on."""
        leaves, structure = jax.tree.flatten(arguments)
        shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        wanted = _Program((key, structure, shapes))
        reference = self._alive.setdefault(wanted, weakref.ref(wanted))
        program = reference() or wanted
        if program is wanted:
            program.jitted = self._jitted()
        if program not in self._recent:
            self._recent.append(program)
        return program

    def _jitted(self) -> Any:
        function = self._function
        num_static = self._num_static

        @functools.wraps(function)
        def traced(*args: Any, **kwargs: Any) -> Any:
            static = (stand_in(hidden.value) for hidden in args[:num_static])
            return function(*static, *args[num_static:], **kwargs)

        return jax.jit(traced, static_argnums=tuple(range(num_static)), **self._options)


class _Hidden:
    """A static argument that JAX has for one call only. The program is chosen already, so all are equal."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Hidden)


def _call_hiding_static(
    jitted: Function, num_static: int, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call `jitted`, and then empty its static arguments, so that JAX's caches keep no environment alive."""
    static = [_Hidden(value) for value in args[:num_static]]
    try:
        return jitted(*static, *args[num_static:], **kwargs)
    finally:
        for hidden in static:
            hidden.value = None


def shared_options(value: Any) -> tuple[str, ...]:
    """The options between whose values this object shares its code."""
    return getattr(value, "params_options", ()) if _is_searched(value) else ()


def _is_searched(value: Any) -> bool:
    """Whether `value` is a dataclass whose code is known not to read any `params_options` within it."""
    return _compiled_fields(value.__class__) is not None


@functools.lru_cache(maxsize=1024)
def _compiled_fields(cls: Any) -> tuple[str, ...] | None:
    """The fields by which a dataclass compares, or None for a class that is compared as a whole."""
    if not dataclasses.is_dataclass(cls):
        return None
    is_ours = cls.__module__.startswith("jaxenv.") and cls.__dataclass_params__.eq  # type: ignore[union-attr]
    has_opted_in = "params_options" in vars(cls)
    if not (is_ours or has_opted_in):
        return None
    return tuple(field.name for field in dataclasses.fields(cls) if field.compare)


def _key_of(value: Any, owners: list[CodeOwner]) -> Hashable:
    """What compiled code depends on in a static argument. The owners that it holds are added to `owners`."""
    if isinstance(value, CodeOwner):
        owners.append(value)
        return value._code_key
    if type(value) is tuple and len(value) <= _LONGEST_TUPLE_SEARCHED:
        return tuple([_key_of(each, owners) for each in value])
    if _is_searched(value):
        return _field_keys(value, owners)
    if not owners and isinstance(getattr(value, "env", None), CodeOwner):  # such as a subclass of Batch
        owners.append(value.env)
    return value


def _field_keys(value: Any, owners: list[CodeOwner]) -> Hashable:
    in_params = shared_options(value)
    names = [name for name in _compiled_fields(value.__class__) or () if name not in in_params]
    keys = [_key_of(getattr(value, name), owners) for name in names]
    return value.__class__, tuple(names), *keys


def stand_in(value: Any) -> Any:
    """A static argument with a copy, which holds no code, in place of each owner.

    JAX keeps some of the closures that it traces. One that led back to an owner would keep that owner alive,
    and through it the program, and through that itself.
    """
    if type(value) is tuple:
        return tuple(map(stand_in, value))
    if _is_searched(value):
        copied = _without(value, lambda name: _is_cached(value, name))
        for name in _compiled_fields(value.__class__) or ():
            object.__setattr__(copied, name, stand_in(getattr(value, name)))
        if isinstance(value, CodeOwner):
            object.__setattr__(copied, "_traces_shared_code", bool(shared_options(value)))
        return copied
    if isinstance(value, CodeOwner):
        return _without(value, lambda name: name == "_programs")
    return value


def _is_cached(value: Any, name: str) -> bool:
    return isinstance(getattr(type(value), name, None), cached_property)


def _without(value: Any, is_left_out: Callable[[str], bool]) -> Any:
    """A shallow copy that lacks some attributes."""
    copied = object.__new__(type(value))
    vars(copied).update({name: each for name, each in vars(value).items() if not is_left_out(name)})
    return copied
