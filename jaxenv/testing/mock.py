"""A stand-in for a game, with its specs and none of its rules."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment, Mirror
from jaxenv.core.params import Params
from jaxenv.core.registry import as_environment
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback
from jaxenv.kit import require_int

_FRAME_SHAPE = (64, 64, 3)


def mock(env: Environment | str, episode_length: int = 10, **options: Any) -> "Mock":
    """A stand-in with a game's specs and none of its rules, for testing the code round it.

    Args:
        env: An environment, or a game's name.
        episode_length: The steps after which every episode is truncated.
        options: Those of the game, if it is given by name.
    """
    return Mock(like=as_environment(env, options), max_steps=require_int("episode_length", episode_length, 1))


@dataclass(frozen=True, kw_only=True)
class Mock(Environment):
    """Observations are as near zero as their specs allow, masks allow everything, and each step pays 1.

    Every episode is truncated after `max_steps`. The rules of `like` are never traced.
    """

    like: Environment
    """The environment whose specs it has."""

    params_options: ClassVar[tuple[str, ...]] = ("max_steps",)
    """Mocks that differ only in `max_steps` share their compiled code."""

    @property
    def num_players(self) -> int:
        return self.like.num_players

    @property
    def teams(self) -> tuple[int, ...]:
        return self.like.teams

    @property
    def observation_spec(self) -> PyTree:
        return self.like.observation_spec

    @property
    def action_spec(self) -> PyTree:
        return self.like.action_spec

    @property
    def action_mask_spec(self) -> PyTree:
        return self.like.action_mask_spec

    @property
    def global_observation_spec(self) -> PyTree:
        return self.like.global_observation_spec

    @property
    def mirror(self) -> Mirror | None:
        return self.like.mirror

    def expand_observation(self, obs: PyTree) -> PyTree:
        return self.like.expand_observation(obs)

    def expand_mask(self, action_mask: PyTree) -> PyTree:
        return self.like.expand_mask(action_mask)

    def start(self, key: jax.Array, level: Any, params: Params) -> State:
        return State()

    def transition(
        self, key: jax.Array, state: State, action: PyTree, params: Params
    ) -> tuple[State, Feedback]:
        return state, Feedback(jnp.float32(1))

    def observe(self, state: State, params: Params | None = None) -> PyTree:
        return self._filled(self.observation_spec, "noop")

    def global_observation(self, state: State, params: Params | None = None) -> PyTree:
        return self._filled(self.global_observation_spec, "noop")

    def action_mask(self, state: State, params: Params | None = None) -> PyTree:
        return self._filled(self.action_mask_spec, "high")  # of a packed mask, every bit

    def render(self, state: State, *, params: Params | None = None) -> np.ndarray:
        progress = min(int(state.steps) / self.max_steps, 1)  # from black to white
        return np.full(_FRAME_SHAPE, 255 * progress).astype(np.uint8)

    def _filled(self, specs: PyTree, bound: str) -> PyTree:
        return jax.tree.map(
            lambda spec: jnp.broadcast_to(getattr(spec, bound), spec.full_shape(self.num_players)), specs
        )
