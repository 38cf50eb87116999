"""Small helpers for a game's options and params."""

from typing import Protocol, TypeVar

P = TypeVar("P", covariant=True)
T = TypeVar("T")


class _HasParams(Protocol[P]):
    @property
    def params(self) -> P: ...


def set_options(frozen: object, **options: object) -> None:
    """For the `__post_init__` of a frozen dataclass, to keep its options in their checked form."""
    for name, value in options.items():
        object.__setattr__(frozen, name, value)


def params_or_default(env: _HasParams[T], params: T | None) -> T:
    """`params`, or the environment's default ones if a caller left them out."""
    return env.params if params is None else params
