"""What an option's declared type says about a word given for it, in a config or on a command line."""

import ast
import inspect
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

from jaxenv.core import registry

_PLAIN_TYPES = {
    "str": str,
    "int": int,
    "float": float,
    "bool": bool,
    "None": type(None),
    "Optional": type(None),
    "Path": os.PathLike,
    "PathLike": os.PathLike,
    **dict.fromkeys(("list", "tuple", "Sequence"), tuple),
}


class OptionType(NamedTuple):
    """A declared type, without its nesting. The default stands for an option that has none."""

    kinds: frozenset[Any] = frozenset()  # such as str, int or os.PathLike; tuple stands for any collection
    keywords: tuple[str, ...] = ()  # regular expressions for the words that never name a file

    @classmethod
    def of(cls, annotation: Any) -> "OptionType":
        members = _members(annotation)
        choices = [member for member in members if isinstance(member, str)]
        kinds = [Literal if isinstance(member, str) else member for member in members]
        return cls(frozenset(kinds), tuple(map(re.escape, choices)))

    @property
    def takes_paths(self) -> bool:
        return os.PathLike in self.kinds

    @property
    def takes_any_table(self) -> bool:
        """Whether it may be a table whose values have no declared type, such as a task."""
        return Mapping in self.kinds

    @property
    def takes_any_text(self) -> bool:
        return not self.kinds or str in self.kinds

    def is_keyword(self, word: str) -> bool:
        return any(re.fullmatch(rf"\s*(?:{each})\s*", word, re.IGNORECASE) for each in self.keywords)

    def value_of(self, word: str) -> Any:
        """A word of a command line as a Python literal, unless the option takes text and no such value."""
        value = _literal(word)
        if not self.kinds & {str, os.PathLike, Literal}:
            return value
        is_like_a_date = isinstance(value, int | float) and "_" in word  # Python reads 2024_01 as 202401
        is_text = isinstance(value, str) or is_like_a_date or self.is_keyword(word)
        return word if is_text or not self._allows(value) else value

    def _allows(self, value: Any) -> bool:
        if isinstance(value, dict) and self.takes_any_table:
            return True
        if isinstance(value, list | tuple | dict):
            items = value.values() if isinstance(value, dict) else value
            return tuple in self.kinds and all(isinstance(item, str) or self._allows(item) for item in items)
        return type(value) in self.kinds or (type(value) is int and float in self.kinds)


def typed_values(words: Mapping[str, Sequence[str]], types: Mapping[str, OptionType]) -> dict[str, Any]:
    """The words that were typed for each option, as its value. Several words make a list."""
    options = {}
    for name, given in words.items():
        values = [types.get(name, OptionType()).value_of(word) for word in given]
        options[name] = values[0] if len(values) == 1 else values
    return options


def game_option_types(game: Any) -> dict[str, OptionType]:
    """The type of each option of the game that is registered under this name, if one is."""
    if game not in registry.registered():
        return {}
    factory = registry.factory_of(game)
    try:
        signature = inspect.signature(factory, eval_str=True)
    except (NameError, AttributeError, TypeError):  # an annotation makes sense only to a type checker
        signature = inspect.signature(factory)
    game_class = getattr(factory, "func", factory)  # it may be a partial
    level_keywords = [game_class.level_keywords] if hasattr(game_class, "level_keywords") else []
    return {name: _type_of(option, level_keywords) for name, option in signature.parameters.items()}


def _type_of(option: inspect.Parameter, level_keywords: list[str]) -> OptionType:
    annotation, default = option.annotation, option.default
    if annotation in (option.empty, Any) and isinstance(default, str | os.PathLike):
        annotation = type(default)
    declared = OptionType.of(annotation)
    if not (declared.takes_paths and declared.takes_any_text):
        return declared
    has_word_as_default = isinstance(default, str) and not looks_like_path(default)
    own_keywords = [re.escape(default)] if has_word_as_default else []
    return declared._replace(keywords=(*declared.keywords, *level_keywords, *own_keywords))


def looks_like_path(word: str) -> bool:
    """Whether it has a folder or a suffix, as no keyword does."""
    return bool(re.search(r"[/\\.]|^~", word))


def _members(annotation: Any) -> list[Any]:
    """The classes in a type, at any depth, and the words of its Literals."""
    if isinstance(annotation, typing.ForwardRef):
        return _members(annotation.__forward_arg__)
    if isinstance(annotation, str):
        return [_PLAIN_TYPES[name] for name in re.findall(r"\w+", annotation) if name in _PLAIN_TYPES]
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Literal:
        return [choice if isinstance(choice, str) else type(choice) for choice in arguments]
    if origin is Annotated:
        return _members(arguments[0])
    if hasattr(origin, "__value__"):  # an alias from a `type` statement
        return _members(origin.__value__)
    if origin in (Any, inspect.Parameter.empty, Ellipsis):
        return []
    if isinstance(origin, type) and issubclass(origin, os.PathLike):
        return [os.PathLike]
    if origin is Callable or not arguments:
        return [tuple if origin in (list, dict) else origin]
    inner = [member for argument in arguments for member in _members(argument)]
    if origin in (dict, Mapping) and arguments[-1] is Any:
        inner.append(Mapping)
    is_collection = isinstance(origin, type) and issubclass(origin, Iterable)
    return [tuple, *inner] if is_collection else inner


def _literal(word: str) -> Any:
    if word.lower() in ("true", "false"):
        return word.lower() == "true"
    try:
        return ast.literal_eval(word)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return word
