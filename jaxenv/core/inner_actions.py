"""A second form of action, which a game's bots use where the learners' form cannot say enough.

microRTS has one: its bots give wait lengths and an order of issue.
"""

from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, runtime_checkable

import jax

from jaxenv.core import actions
from jaxenv.core.specs import PyTree

if TYPE_CHECKING:
    from jaxenv.core.environment import Environment


class MixedAction(NamedTuple):
    """An action in which some seats use the inner form. Its leaves are `[player, ...]`."""

    action: PyTree
    """In `action_spec`; what the other seats play."""

    inner_action: PyTree
    """In `inner_action_spec`, or None if nobody uses it."""

    seats: jax.Array | None
    """`bool[player]`; who uses the inner form."""


@runtime_checkable
class HasInnerActions(Protocol):
    """A game whose `transition` also takes a type of its own, which holds a MixedAction."""

    @property
    def inner_action_spec(self) -> PyTree:
        """One player's action in the inner form."""

    def join_actions(self, mixed: MixedAction) -> Any:
        """What `transition` takes."""

    def split_action(self, action: Any, *env_axes: int) -> MixedAction:
        """The inverse, for either form of action. It raises if the inner part has the wrong shapes."""

    def as_labels(self, bot: Any) -> Any:
        """A bot that `acts_inner`, as a Policy that acts in `action_spec` and so can be cloned."""


def split_action(game: "Environment", action: Any, *env_axes: int) -> MixedAction:
    """The parts of whatever the game's `transition` takes."""
    if hasattr(game, "split_action"):
        return game.split_action(action, *env_axes)
    return MixedAction(action, None, None)


def join_actions(game: Any, mixed: MixedAction) -> Any:
    """The inverse of `split_action`."""
    return mixed.action if mixed.inner_action is None else game.join_actions(mixed)


def checked_action(env: "Environment", action: Any, *env_axes: int) -> Any:
    """A caller's action as arrays, or an error that states the expected shape and dtype."""
    mixed = split_action(env.unwrapped, action, *env_axes)
    is_inner_alone = mixed.action is None and mixed.inner_action is not None
    if not is_inner_alone:
        checked = actions.checked_action(env.action_spec, mixed.action, env.num_players, *env_axes)
        mixed = mixed._replace(action=checked)
    return join_actions(env.unwrapped, mixed)
