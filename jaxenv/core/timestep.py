"""What a step reports."""

from typing import Any

import jax
from flax import struct

from jaxenv.core.specs import PyTree


class TimeStep(struct.PyTreeNode):
    """Leaves are `[player, ...]` for one episode, and `[player, env, ...]` from a Batch.

    A shared observation and a scalar in `info` have no player axis. On the step that restarts a slot, `obs`,
    `action_mask`, `active` and `first` belong to the new episode and the rest to the old one.
    """

    obs: PyTree
    action_mask: PyTree  # None for a continuous action
    reward: jax.Array  # float32[player]; zero for a player who was already out
    terminated: jax.Array  # bool[player]; true once, on the player's last transition
    truncated: jax.Array  # bool[player]; likewise, when a limit ended it and the game did not
    done: jax.Array  # bool[player]; out since this step or an earlier one, or padding
    active: jax.Array  # bool[player]; the caller's next action counts, so this is the loss mask
    first: jax.Array  # bool[player]; `obs` opens an episode, so clear recurrent state
    info: dict[str, Any]


class Feedback(struct.PyTreeNode):
    """What a game's `transition` reports. The core adds the time limit and silences players who are out."""

    reward: jax.Array  # [player]
    terminated: jax.Array | bool = False  # bool[player], or a scalar for all players
    truncated: jax.Array | bool = False  # likewise; for a game's own limits, not for `max_steps`
    info: dict[str, Any] = struct.field(default_factory=dict)  # leaves are scalars or [player, ...]
