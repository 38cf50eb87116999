"""Getting every tick of a game out of a step of its wrappers, which may play several."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback
from jaxenv.kit import trees
from jaxenv.viewer.commentary import Commentary, comment_on
from jaxenv.wrappers.base import Wrapper, wrappers_of
from jaxenv.wrappers.skip import FrameSkip

_LOG = "tick_log"  # its entry in `info`
_LEAST_ROOM_WHEN_WRAPPED = 32  # ticks; a wrapper of the user's own does not say how many it plays


class Tick(NamedTuple):
    """One transition of the game itself."""

    times_logged: Any  # int32[]; 0 in a place of the log that no tick has used
    key: Any  # uint32[2]
    action: PyTree
    state: Any  # after it
    reward: Any  # float32[player]
    outcome: Any  # int32[player]
    commentary: Commentary  # with leaves [player]


@dataclass(frozen=True)
class TickLog(Wrapper):
    """Goes straight round a game, and reports each tick in `info`, at the place `steps % room`.

    The other places are zeros, and a skip adds up its ticks' logs. So it needs no state of its own, and the
    states of a batch that was played without it still fit.
    """

    room: int
    """The most ticks of one step."""

    plays_alike: ClassVar[bool] = True

    @classmethod
    def within(cls, env: Environment) -> "TickLog":
        """The game of `env` in a log with room for the longest step of its wrappers."""
        wrappers = list(wrappers_of(env))
        room = math.prod(each.max_ticks for each in wrappers if isinstance(each, FrameSkip))
        has_own_wrappers = any(not type(each).__module__.startswith("jaxenv.") for each in wrappers)
        return cls(env.unwrapped, max(room, _LEAST_ROOM_WHEN_WRAPPED) if has_own_wrappers else room)

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        if hasattr(self.env, "essential_action"):  # zeros for what is not read keep a file small
            action = self.env.essential_action(state, action)
        after, feedback = self.env.advance(key, state, action, params)
        outcome = jnp.broadcast_to(jnp.int32(feedback.info.get("outcome", 0)), state.done.shape)
        commentary = comment_on(self.env, state, action, after, feedback, params)
        tick = Tick(jnp.int32(1), key, action, after, feedback.reward, outcome, commentary)

        def in_its_place(leaf: jax.Array) -> jax.Array:
            leaf = jax.random.key_data(leaf) if _is_key(leaf) else jnp.asarray(leaf)
            return jnp.zeros((self.room, *leaf.shape), leaf.dtype).at[state.steps % self.room].set(leaf)

        logged = feedback.with_info(**{_LOG: jax.tree.map(in_its_place, tick)})
        return after, logged.replace(summed=(*feedback.summed, _LOG))


def logged_ticks(feedback: Feedback, before: Any, after: Any) -> Iterator[Tick]:
    """The ticks of one step, on the host. `before` and `after` are the game's own states round it."""
    log = jax.device_get(feedback.info.get(_LOG))
    first, count = int(before.steps), int(after.steps - before.steps)
    if log is None or np.count_nonzero(log.times_logged == 1) != count:
        raise ValueError(
            f"A wrapper hides some of the {count} ticks that it played in one step. It may play up to "
            f"{_LEAST_ROOM_WHEN_WRAPPED}, and must join their feedback with `followed_by`."
        )
    for step in range(first, first + count):
        tick = trees.index(log, step % len(log.times_logged))
        yield tick._replace(state=jax.tree.map(_typed_like, before, tick.state))


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _typed_like(model: Any, leaf: Any) -> Any:
    return jax.random.wrap_key_data(leaf, impl=jax.random.key_impl(model)) if _is_key(model) else leaf
