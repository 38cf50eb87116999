"""What a step reports."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from flax import struct

from jaxenv.core.specs import PyTree


class TimeStep(struct.PyTreeNode):
    """Leaves are `[player, ...]` for one episode, and `[player, env, ...]` from a Batch.

    A shared observation and a scalar in `info` have no player axis. On the step that restarts a slot, `obs`,
    `action_mask`, `active` and `first` belong to the new episode and the rest to the old one.
    """

    obs: PyTree
    """What each player sees, in `observation_spec`."""

    action_mask: PyTree
    """What each player may do next. It is None for a continuous action."""

    reward: jax.Array
    """`float32[player]`. It is zero for a player who was already out."""

    terminated: jax.Array
    """`bool[player]`. It is true once, on the transition with which the game ends a player's episode."""

    truncated: jax.Array
    """`bool[player]`. Likewise, when a limit ended the episode and the game did not."""

    done: jax.Array
    """`bool[player]`. The player is out, since this step or an earlier one, or is padding."""

    active: jax.Array
    """`bool[player]`. The caller's next action counts, so this is the loss mask."""

    first: jax.Array
    """`bool[player]`. `obs` opens an episode, so clear recurrent state."""

    info: dict[str, Any]
    """`invalid_action`, and the game's own values."""


class Feedback(struct.PyTreeNode):
    """What a game's `transition` reports. The core adds the time limit and silences players who are out."""

    reward: jax.Array
    """`[player]`, or a scalar for all players."""

    terminated: jax.Array | bool = False
    """`bool[player]`, or a scalar for all players."""

    truncated: jax.Array | bool = False
    """Likewise, for a game's own limits. The core sees to `max_steps`."""

    info: dict[str, Any] = struct.field(default_factory=dict)
    """Its leaves are scalars or `[player, ...]`. Over a skip's ticks, floats add up, a flag holds if it did
    on any tick, and an integer is that of the last tick, except for the entries named below."""

    summed: tuple[str, ...] = struct.field(pytree_node=False, default=())
    """The entries of `info` that count what happened on this tick, and so add up over a skip."""

    latest: tuple[str, ...] = struct.field(pytree_node=False, default=())
    """The entries of `info` that measure the present, of which a skip reports the last."""

    def with_info(self, **entries: Any) -> Self:
        """A copy with these entries added to `info`."""
        return self.replace(info={**self.info, **entries})

    def followed_by(self, later: Self) -> Self:
        """The feedback of this tick and the next together."""

        def joined(name: str) -> Any:
            if name in later.latest:
                return later.info[name]
            join = jnp.add if name in later.summed else _join_by_dtype
            return jax.tree.map(join, self.info[name], later.info[name])

        return later.replace(
            reward=self.reward + later.reward,
            terminated=self.terminated | later.terminated,
            truncated=self.truncated | later.truncated,
            info={name: joined(name) for name in later.info},
        )


def _join_by_dtype(earlier: jax.Array, later: jax.Array) -> jax.Array:
    if later.dtype == bool:
        return earlier | later
    return earlier + later if jnp.issubdtype(later.dtype, jnp.floating) else later
