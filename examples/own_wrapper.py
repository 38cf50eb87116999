"""A wrapper of your own that keeps a state: it holds rewards back, in any game.

python examples/own_wrapper.py
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

import jaxenv
from jaxenv import kit


class DelayState(jaxenv.WrapperState):
    owed: jax.Array
    """`float32[player]`. What each player has earned and not yet been paid."""


@dataclass(frozen=True)
class DelayRewards(jaxenv.StatefulWrapper):
    """Pays on every `period`th step, and on a player's last, so that returns stay as they were."""

    period: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        kit.require_int("period", self.period, 1)

    def start(self, key, level, params):
        # A Batch calls this for each new episode, so nothing is left to clear.
        inner = super().start(key, level, params)
        return DelayState.around(inner, owed=jnp.zeros(self.num_players, jnp.float32))

    def transition(self, key, state, action, params):
        after, feedback = super().transition(key, state, action, params)
        owed = state.owed + feedback.reward
        is_payday = (after.steps % self.period == 0) | after.done
        paid = jnp.where(is_payday, owed, 0.0)
        return after.replace(owed=owed - paid), feedback.replace(reward=paid)


# So that a config can name it, with --import: wrappers = [{ name = "delay_rewards", period = 8 }]
jaxenv.register_wrapper("delay_rewards", DelayRewards)


def main(game: jaxenv.Environment, steps: int = 12) -> jax.Array:
    """Play two slots at random, and return their rewards as `[step, player, env]`."""
    batch = jaxenv.Batch(DelayRewards(game, period=4), num_envs=2)

    def policy(weights, memory, key, ts):
        return batch.sample_action(key, ts), memory, None

    reset_key, play_key = jax.random.split(jax.random.key(0))
    _, played = batch.rollout(play_key, policy, batch.reset(reset_key), steps, keep=["reward"])
    print("The first player's rewards:", played.reward[:, 0, 0])
    return played.reward


if __name__ == "__main__":
    main(jaxenv.make("pistonball", n_pistons=4, observation="vector", max_steps=10))
