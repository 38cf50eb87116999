"""Policies: anything that plays a seat from inside `jit`."""

import abc
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
from flax import struct

from jaxenv.core import sampling
from jaxenv.core.specs import PyTree


class StateView(struct.PyTreeNode):
    """What a bot is shown."""

    state: Any  # the game's own state, without any wrapper's
    player: jax.Array  # int32[]; the seat that it plays
    params: Any  # the game's


class Policy(abc.ABC):
    """Plays one seat of one episode. It must be hashable, so its weights travel apart, as `params`.

    Its view is its row of the TimeStep, and its action one player's `action_spec`. A policy that
    `views_state` gets a StateView instead, and returns the game's inner action if it `acts_inner`.
    """

    views_state: ClassVar[bool] = False
    acts_inner: ClassVar[bool] = False

    @property
    def params(self) -> PyTree:
        """The default weights."""
        return None

    @property
    def family(self) -> Hashable:
        """If not None, policies with equal families differ only in small `params`, and compile as one."""
        return None

    def init(self, key: jax.Array) -> PyTree:
        """The memory at the start of an episode."""
        return None

    @abc.abstractmethod
    def act(self, params: Any, memory: Any, key: jax.Array, view: Any) -> tuple[PyTree, PyTree]:
        """The action, and the next memory."""


@dataclass(frozen=True)
class RandomPolicy(Policy):
    """Uniform over what the mask allows, in any game."""

    env: Any
    """The Environment whose actions it draws."""

    def act(self, params: Any, memory: Any, key: jax.Array, view: Any) -> tuple[PyTree, PyTree]:
        return sampling.sample_for_one(self.env, key, view.action_mask), memory
