"""Asking a bot or a trained policy what it would play in the learner's place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees
from jaxenv.training.networks.wrapping import as_policy_plays, policy_wrappers
from jaxenv.training.schedules import Schedule
from jaxenv.wrappers.actions import ActionWrapper
from jaxenv.wrappers.following import keeps_state
from jaxenv.wrappers.opponents import without_opponents
from jaxenv.wrappers.seating import for_each_seat, view_of


@dataclass(frozen=True)
class Teacher:
    """Whose actions a trainer learns, and how much."""

    policy: Policy
    """A bot, as from `env.bot`, or a trained policy."""

    weight: Schedule = 1.0
    """Of the cross-entropy with its actions, in the loss."""

    share: Schedule = 0.0
    """For cloning: the chance, on each step, that its action is played in place of the learner's."""


class TeacherMemory(NamedTuple):
    """What a teacher keeps in one slot."""

    rows: PyTree  # its own memory, with leaves [row, ...]
    last_reward: jax.Array  # float32[player]


@dataclass(frozen=True)
class Adviser:
    """A teacher's policy in the learner's environment. It is asked on the steps on which the learner is."""

    env: Environment
    teacher: Policy

    def __post_init__(self) -> None:
        if self._shares_wrappers:
            return
        own = [] if self.teacher.wrapped is None else policy_wrappers(self.teacher.wrapped)
        unusable = [each for each in own if keeps_state(each) or isinstance(each, ActionWrapper)]
        if unusable:
            raise ValueError(
                f"The teacher plays through {type(unusable[0]).__name__}, so the learner needs the same "
                "wrappers and the same form of observation"
            )
        unusable = [each for each in policy_wrappers(self.env) if isinstance(each, ActionWrapper)]
        if unusable:
            raise ValueError(
                f"The teacher's actions are not those of the learner's {type(unusable[0]).__name__}"
            )

    @cached_property
    def policy(self) -> Policy:
        """The teacher, with its actions in the learner's form."""
        game: Any = self.env.unwrapped
        return game.as_labels(self.teacher) if self.teacher.acts_inner else self.teacher

    def first_memory(self, key: jax.Array, num_rows: int) -> TeacherMemory:
        """For one slot, at the start of an episode."""
        rows = jax.vmap(self.policy.init)(jax.random.split(key, num_rows))
        return trees.strongly_typed(TeacherMemory(rows, jnp.zeros(self.env.num_players, jnp.float32)))

    @jax.named_scope("teacher")
    def advise(
        self,
        weights: PyTree,
        params: Any,
        memory: TeacherMemory,
        key: jax.Array,
        state: Any,
        seats: jax.Array,
        first: jax.Array,
    ) -> tuple[PyTree, TeacherMemory]:
        """Its action in each of one slot's `seats`, as `[row, ...]`, and its next memory.

        Args:
            weights: The teacher's.
            params: The environment's.
            memory: From the last step.
            key: For its draws.
            state: The slot's state of `env`.
            seats: `int32[row]`.
            first: `bool[]`. Whether an episode begins.
        """
        memory_key, action_key = jax.random.split(key)
        memory = trees.select(first, self.first_memory(memory_key, len(seats)), memory)
        state = without_opponents(state) if self._shares_wrappers else self.env.unwrap(state)
        played = self.policy.wrapped or self.env.unwrapped

        def in_seat(row: tuple[PyTree, jax.Array]) -> tuple[PyTree, PyTree]:
            own_memory, seat = row
            view = view_of(played, self.policy, state, memory.last_reward, seat, params)
            return self.policy.act(weights, own_memory, jax.random.fold_in(action_key, seat), view)

        action, rows = trees.strongly_typed(for_each_seat(in_seat, (memory.rows, seats), len(seats)))
        return action, memory._replace(rows=rows)

    @property
    def _shares_wrappers(self) -> bool:
        return self.teacher.wrapped is not None and self.teacher.wrapped == as_policy_plays(self.env)
