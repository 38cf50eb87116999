"""The bot that plays an agent for as long as it has no row."""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp

from jaxenv.core import keys
from jaxenv.core.batch import BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy, RandomPolicy
from jaxenv.core.specs import PyTree
from jaxenv.kit import jit_with_env, trees
from jaxenv.wrappers.actions import ActionWrapper
from jaxenv.wrappers.base import wrappers_of
from jaxenv.wrappers.seating import for_each_seat, view_of


@dataclass(frozen=True)
class StandIn:
    """Only one slot has such agents at a time, so the bot runs for that slot alone."""

    env: Environment

    @cached_property
    def policy(self) -> Policy:
        """The game's `stand_in`, unless that bot cannot act in the caller's form."""
        bot = self.env.bot(getattr(self.env.unwrapped, "stand_in", "random"))
        changes_actions = any(isinstance(each, ActionWrapper) for each in wrappers_of(self.env))
        return RandomPolicy(self.env) if changes_actions or bot.acts_inner else bot

    @jit_with_env(static_argnums=0)
    def first_memory(self, key: jax.Array) -> PyTree:
        """The bot's memory in each seat, `[player, ...]`."""
        return trees.strongly_typed(jax.vmap(self.policy.init)(jax.random.split(key, self.env.num_players)))

    @jit_with_env(static_argnums=0)
    def act(
        self, state: BatchState, slot: jax.Array, memory: PyTree, params: Params
    ) -> tuple[PyTree, PyTree]:
        """Its action in each seat of `slot`, `[player, ...]`, and its next memory."""
        game = trees.index(state.game, slot)
        steps = state.episode_length[slot]
        num_players = self.env.num_players
        # The batch derives its own keys from small numbers.
        own_key = jax.random.fold_in(keys.typed(state.key[slot]), 2**32 - 1)
        memory_key, action_key = jax.random.split(jax.random.fold_in(own_key, steps))
        memory = trees.select(steps == 0, self.first_memory(memory_key), memory)

        def in_seat(row: tuple[PyTree, jax.Array]) -> tuple[PyTree, PyTree]:
            own_memory, seat = row
            view = view_of(self.env, self.policy, game, jnp.zeros(num_players, jnp.float32), seat, params)
            return self.policy.act(self.policy.params, own_memory, jax.random.fold_in(action_key, seat), view)

        return trees.strongly_typed(for_each_seat(in_seat, (memory, jnp.arange(num_players)), num_players))
