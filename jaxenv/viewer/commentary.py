"""What a replay keeps to explain an episode: the reward's parts, refusals, and what policies thought."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.specs import Discrete, PyTree
from jaxenv.core.timestep import Feedback

_PREFIX = "commentary/"  # of its arrays in a file
_ROUNDING = 1e-5


class Commentary(NamedTuple):
    """A replay's arrays are `[step, player]`. Step `t` leads from the moment `t` to the next."""

    rewards: dict[str, Any]
    """`float32`, by the name of each part of the game's reward. The parts add up to the reward."""

    refusals: dict[str, Any]
    """`bool`, by the reason why the game did not carry out an action."""

    policies: dict[str, Any]
    """`float32`: the critic's "value" and the action's "log_prob". They are NaN where no network decided."""

    def as_arrays(self) -> dict[str, np.ndarray]:
        """Under the names that a file has for them."""
        groups = self._asdict().items()
        return {f"{_PREFIX}{group}/{name}": each for group, arrays in groups for name, each in arrays.items()}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, np.ndarray], shape: tuple[int, int]) -> Self:
        """From all arrays of a file, which may have none of these."""
        found = cls({}, {}, {})
        for stored, array in arrays.items():
            group, _, name = stored.removeprefix(_PREFIX).partition("/")
            if stored.startswith(_PREFIX) and group in cls._fields:
                if array.shape != shape or array.dtype != (bool if group == "refusals" else np.float32):
                    raise ValueError(f"the replay is damaged: {stored} is {array.dtype}{list(array.shape)}")
                getattr(found, group)[name] = array
        return found


def comment_on(
    game: Environment, before: Any, action: PyTree, after: Any, feedback: Feedback, params: Any
) -> Commentary:
    """The rewards and the refusals of one tick, as `[player]`, by the game's own methods if it has them."""
    parts = {"reward": feedback.reward}
    if hasattr(game, "reward_parts"):
        parts = game.reward_parts(before, action, after, feedback, params)
        rest = feedback.reward - sum(parts.values())  # as where a subclass pays more
        parts["other"] = jnp.where(jnp.abs(rest) > _ROUNDING * (1 + jnp.abs(feedback.reward)), rest, 0)
    if hasattr(game, "refusals"):
        refusals = game.refusals(feedback)
    else:
        is_masked = _is_masked(game, before, action, params)
        refusals = {"out of range": feedback.info["invalid_action"], "forbidden by the mask": is_masked}
    return Commentary(
        rewards={name: jnp.where(before.done, 0, part).astype(jnp.float32) for name, part in parts.items()},
        refusals={reason: flags & ~before.done for reason, flags in refusals.items()},
        policies={},
    )


def _is_masked(game: Environment, state: Any, action: PyTree, params: Any) -> jax.Array:
    """`bool[player]`: whether the mask forbids one of its single choices, other than the no-op."""
    specs = jax.tree.leaves(game.action_spec)
    structure: Any = jax.tree.structure(game.action_spec)
    masks = structure.flatten_up_to(game.expand_mask(game.action_mask(state, params)))
    action, _ = actions.sanitize(game.action_spec, action, ignored=state.done)
    is_masked = jnp.zeros(game.num_players, bool)
    for spec, mask, choice in zip(specs, masks, jax.tree.leaves(action), strict=True):
        if isinstance(spec, Discrete) and not spec.shape:
            is_masked |= (spec.one_hot(choice) & ~mask).any(axis=-1) & (choice != spec.noop)
    return is_masked
