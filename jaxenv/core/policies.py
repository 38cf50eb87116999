"""Policies: anything that plays a seat from inside `jit`."""

import abc
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
from flax import struct

from jaxenv.core import sampling
from jaxenv.core.specs import PyTree


class StateView(struct.PyTreeNode):
    """What a bot is shown."""

    state: Any
    """The game's own state, without any wrapper's."""

    player: jax.Array
    """`int32[]`. The seat that the bot plays."""

    params: Any
    """The game's parameters."""


class Explanation(NamedTuple):
    """What a network thought of its latest action. A replay shows any that it finds in a policy's memory."""

    step: Any  # int32[]; the tick of the action, or -1 before the first
    player: Any  # int32[]
    value: Any  # float32[]
    log_prob: Any  # float32[]


class Policy(abc.ABC):
    """Plays one seat of one episode. It must be hashable, so its weights travel apart, as `params`.

    Its view is its row of the TimeStep, and its action one player's `action_spec`. A policy that
    `views_state` gets a StateView instead, and returns the game's inner action if it `acts_inner`.
    """

    views_state: ClassVar[bool] = False
    """Whether its view is a StateView."""

    acts_inner: ClassVar[bool] = False
    """Whether it returns the game's inner action, in a game that has one."""

    @property
    def params(self) -> PyTree:
        """The default weights."""
        return None

    @property
    def family(self) -> Hashable:
        """If not None, policies with equal families differ only in small `params`, and compile as one."""
        return None

    @property
    def wrapped(self) -> Any:
        """None, or the game inside wrappers that this policy plays through wherever it is seated.

        Its view is then of that environment, a StateView's state included, and so is its action.
        """
        return None

    def init(self, key: jax.Array) -> PyTree:
        """The memory at the start of an episode."""
        return None

    @abc.abstractmethod
    def act(self, params: Any, memory: Any, key: jax.Array, view: Any) -> tuple[PyTree, PyTree]:
        """The action, and the next memory.

        Args:
            params: The weights, which by default are the property `params`.
            memory: What `init` or the last call returned.
            key: A random key for this call.
            view: A TimeStep whose leaves have no player axis, or a StateView.
        """


@dataclass(frozen=True)
class RandomPolicy(Policy):
    """Uniform over what the mask allows, in any game."""

    env: Any
    """The Environment whose actions it draws."""

    def act(self, params: Any, memory: Any, key: jax.Array, view: Any) -> tuple[PyTree, PyTree]:
        return sampling.sample_for_one(self.env, key, view.action_mask), memory


@dataclass(frozen=True)
class GameBot(Policy):
    """Marks a policy that was made for a bare game, so that no wrapper changes its TimeSteps or actions."""

    policy: Policy
    """The one that plays."""

    @property
    def params(self) -> PyTree:
        return self.policy.params

    @property
    def family(self) -> Hashable:
        return None if self.policy.family is None else (GameBot, self.policy.family)

    def init(self, key: jax.Array) -> PyTree:
        return self.policy.init(key)

    def act(self, params: Any, memory: Any, key: jax.Array, view: Any) -> tuple[PyTree, PyTree]:
        return self.policy.act(params, memory, key, view)
