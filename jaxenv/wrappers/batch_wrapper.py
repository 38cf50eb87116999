"""The base of wrappers round a Batch, whose state outlives episodes and may span all slots."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from flax import struct

from jaxenv.core.batch import Batch
from jaxenv.core.environment import Environment
from jaxenv.core.rollout import WithRollout
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep


class BatchWrapperState(struct.PyTreeNode):
    """The state of a wrapper round a Batch."""

    inner: Any
    """The wrapped batch's state."""

    @property
    def game(self) -> Any:
        """The environment's State, with leaves `[env, ...]`."""
        return self.inner.game


@dataclass(frozen=True)
class BatchWrapper(WithRollout, abc.ABC):
    """Has the members of a Batch. A subclass gives `reset`, `reset_where` and `step`."""

    batch: Any
    """A Batch, or another wrapper round one."""

    def __post_init__(self) -> None:
        if not isinstance(self.batch, Batch | BatchWrapper):
            raise TypeError(f"{type(self).__name__} wraps a Batch, not a {type(self.batch).__name__}")

    @property
    def unwrapped(self) -> Batch:
        """The Batch itself."""
        return bare_batch(self.batch)

    @property
    def env(self) -> Environment:
        """The Batch's."""
        return self.unwrapped.env

    @property
    def num_envs(self) -> int:
        """The Batch's."""
        return self.unwrapped.num_envs

    @property
    def devices(self) -> Sequence[Any] | None:
        """The Batch's."""
        return self.unwrapped.devices

    @property
    def params(self) -> Any:
        """The Batch's."""
        return self.unwrapped.params

    @property
    def observation_spec(self) -> PyTree:
        """One player's observation, as this wrapper shows it."""
        return self.batch.observation_spec

    @abc.abstractmethod
    def reset(self, key: jax.Array, **options: Any) -> tuple[Any, TimeStep]:
        """`Batch.reset`."""

    @abc.abstractmethod
    def reset_where(self, state: Any, mask: Any, **options: Any) -> tuple[Any, TimeStep]:
        """`Batch.reset_where`."""

    @abc.abstractmethod
    def step(self, *args: Any, **options: Any) -> tuple[Any, TimeStep]:
        """`Batch.step`."""

    def sample_action(self, key: jax.Array, timestep: TimeStep) -> PyTree:
        """`Batch.sample_action`."""
        return self.batch.sample_action(key, timestep)

    def levels_in_use(self, state: BatchWrapperState) -> jax.Array:
        """`Batch.levels_in_use`."""
        return self.batch.levels_in_use(state.inner)

    def render(self, state: BatchWrapperState, slot: int = 0, **options: Any) -> np.ndarray:
        """`Batch.render`."""
        return self.batch.render(state.inner, slot, **options)

    @property
    def _shows_own_obs(self) -> bool:
        return self.batch._shows_own_obs


def bare_batch(batch: Batch | BatchWrapper) -> Batch:
    """A batch without any wrappers that it has."""
    return batch if isinstance(batch, Batch) else batch.unwrapped
