"""The rules by which an override in a subclass of Environment either works or is refused."""

import dataclasses
from typing import TYPE_CHECKING

import jax

from jaxenv.core import specs

if TYPE_CHECKING:
    from jaxenv.core.environment import Environment

COMPOSED = {
    "reset": "start",
    "step": "transition",
    "advance_or_freeze": "transition",
    "sample_action": "action_mask",
    "params": "make_params",
    "bot": "bots",
}
"""The members that Batch and the wrappers do not call, each with the one to override in its place."""


# Each member on the right is a faster way to the result of those on the left.
_SHORTCUTS = (
    ("observe", "observe_batch"),
    ("observe_batch", "reobserve_batch"),
    ("observe", "reobserve_batch"),
    ("observe", "observe_players"),
    ("observe_batch", "observe_players"),
    ("action_mask", "action_mask_batch"),
    ("needs_action", "has_choice"),
)


def refuse_composed(cls: type, base: type) -> None:
    """Raise if `cls` replaces a member that `base` composes from others."""
    for name, source in COMPOSED.items():
        if _defined_in(cls, name) is not base:
            raise TypeError(
                f"{cls.__name__} cannot override {name}, because a Batch or a wrapper would ignore that. "
                f"Override {source}, from which it is composed."
            )


def drop_outdated_shortcuts(cls: type, base: type) -> None:
    """Give `cls` the default of `base` for each inherited shortcut that is older than what it stands for."""
    for source, shortcut in _SHORTCUTS:
        source_owner, shortcut_owner = _defined_in(cls, source), _defined_in(cls, shortcut)
        is_outdated = cls.__mro__.index(source_owner) < cls.__mro__.index(shortcut_owner)
        if is_outdated and shortcut_owner is not base:
            setattr(cls, shortcut, vars(base)[shortcut])


def require_own_dataclass(cls: type) -> None:
    """Raise if `cls` sets options but is no dataclass itself, so that they would be ignored or not hashed."""
    options = {"__init__", *(field.name for field in dataclasses.fields(cls))}
    sets_options = bool(options & vars(cls).keys())
    is_decorated = "__dataclass_fields__" in vars(cls)  # `is_dataclass` holds for any subclass of one
    if sets_options and not is_decorated:
        raise TypeError(f"{cls.__name__} must be decorated with @dataclass(frozen=True)")


def require_packing_stated(env: "Environment") -> None:
    """Raise if an environment expands its observation, and its spec would let that be ignored."""
    if specs.is_packed(env.observation_spec):
        return

    def check(obs: specs.PyTree) -> None:
        if env.expand_observation(obs) is not obs:
            raise TypeError(f"{type(env).__name__} has expand_observation, so its spec needs packed=True")

    jax.eval_shape(check, specs.abstract(env.observation_spec, env.num_players))


def _defined_in(cls: type, name: str) -> type:
    return next(each for each in cls.__mro__ if name in vars(each))
