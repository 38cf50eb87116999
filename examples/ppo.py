"""A whole PPO in one file, on public names alone. Copy it, and change the method.

Run by itself, it learns to beat RandomBiasedAI on 8x8 microRTS, in one compiled program:

    python examples/ppo.py

It is also a Trainer, so the command gives it a run folder, checkpoints, a league and evaluations:

    jaxenv train quick_start --import examples/ppo.py --algorithm simple_ppo --out runs/simple
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

import jaxenv
from jaxenv import training


class RunnerState(NamedTuple):
    """Everything that changes as it trains."""

    weights: Any  # a Trainer's state must have this attribute
    optimizer: optax.OptState
    carry: jaxenv.Carry  # the batch's state, and the TimeStep to act on next
    key: jax.Array


class Samples(NamedTuple):
    """What the loss reads. The leaves are `[sample, ...]`, with a sample for each step of each player."""

    seen: training.AgentInput
    decision: Any  # which actions were drawn, under which masks, and their log-probability
    advantage: jax.Array
    target: jax.Array  # for the critic
    active: jax.Array  # false for an opponent's seat, and for a player who is out


@dataclass(frozen=True)
class SimplePPO:
    """PPO with a clipped ratio, for a network without a memory."""

    batch: jaxenv.Batch
    agent: training.Agent  # the network, with the masks and the action distribution
    settings: training.PPOConfig

    @property
    def steps_per_update(self) -> int:
        return self.batch.num_envs * self.settings.rollout_steps

    @property
    def num_updates(self) -> int:
        return -(-self.settings.total_steps // self.steps_per_update)

    @property
    def optimizer(self) -> optax.GradientTransformation:
        gradient_steps = self.num_updates * self.settings.epochs * self.settings.minibatches
        rate = optax.linear_schedule(self.settings.learning_rate, 0, gradient_steps)
        clip = optax.clip_by_global_norm(self.settings.max_gradient_norm)
        return optax.chain(clip, optax.adam(rate, b2=0.99, eps=1e-6))

    def init(self, key: jax.Array, params: Any, weights: Any) -> RunnerState:
        key, reset_key = jax.random.split(key)
        carry = jaxenv.Carry(*self.batch.reset(reset_key, params=params))
        return RunnerState(weights, self.optimizer.init(weights), carry, key)

    def update(self, state: RunnerState, params: Any) -> tuple[RunnerState, dict[str, jax.Array]]:
        settings = self.settings
        key, play_key, shuffle_key = jax.random.split(state.key, 3)

        # 1. Play. A slot restarts by itself, so `final_values` sees the observation that a restart hides.
        carry, steps = self.batch.rollout(
            play_key,
            self.policy,
            state.carry,
            settings.rollout_steps,
            weights=state.weights,
            on_end=self.final_values,
            params=params,
        )
        seen, decision, values = steps.extras

        # 2. Estimate. A time limit is bootstrapped from its final value, and a real end is not.
        _, _, (_, _, last_value) = self.policy(state.weights, None, play_key, carry.timestep)
        scaled = steps._replace(reward=settings.reward_scale * steps.reward)
        advantage = training.estimate_advantages(
            scaled, values, last_value, settings.discount, settings.gae_lambda
        )
        mean, spread = advantage.mean(where=steps.active), advantage.std(where=steps.active)
        samples = Samples(
            seen, decision, (advantage - mean) / (spread + 1e-8), advantage + values, steps.active
        )
        samples = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[3:]), samples)

        # 3. Learn, from each sample once in each epoch.
        def gradient_step(state: RunnerState, chosen: jax.Array) -> tuple[RunnerState, dict[str, jax.Array]]:
            minibatch = jax.tree.map(lambda leaf: leaf[chosen], samples)
            gradient, metrics = jax.grad(self.loss, has_aux=True)(state.weights, minibatch)
            change, optimizer = self.optimizer.update(gradient, state.optimizer)
            return state._replace(
                weights=optax.apply_updates(state.weights, change), optimizer=optimizer
            ), metrics

        epoch_keys = jax.random.split(shuffle_key, settings.epochs)
        orders = jax.vmap(lambda key: jax.random.permutation(key, len(samples.active)))(epoch_keys)
        minibatches = orders.reshape(settings.epochs * settings.minibatches, -1)
        state, metrics = jax.lax.scan(gradient_step, state, minibatches)
        return state._replace(carry=carry, key=key), jax.tree.map(jnp.mean, metrics)

    def policy(
        self, weights: Any, memory: None, key: jax.Array, ts: jaxenv.TimeStep
    ) -> tuple[Any, None, Any]:
        """Every seat's action, as `[player, env, ...]`. The game ignores those for an opponent's seat."""
        seats = jnp.indices(ts.active.shape)[0]
        seen = training.AgentInput(self.for_each_player(ts.obs), seats, ts.first)
        act = jax.vmap(jax.vmap(self.agent.act, (None, None, 0, 0, 0)), (None, None, 0, 0, 0))
        step = act(weights, None, jax.random.split(key, seats.shape), seen, ts.action_mask)
        return step.action, None, (seen, step.decision, step.value[..., 0])

    def final_values(self, obs: Any, global_obs: Any, args: Any) -> jax.Array:
        """Each player's value of the last observation of one episode."""
        seats = jnp.arange(self.batch.env.num_players)
        seen = training.AgentInput(self.for_each_player(obs), seats, jnp.zeros(len(seats), bool))
        return jax.vmap(self.agent.value, (None, None, 0))(args.weights, None, seen)[:, 0]

    def for_each_player(self, obs: Any) -> Any:
        """An observation that all players share has no player axis, so it gets one."""

        def repeated(spec: jaxenv.specs.Spec, leaf: jax.Array) -> jax.Array:
            return jnp.broadcast_to(leaf, (self.batch.env.num_players, *leaf.shape)) if spec.shared else leaf

        return jax.tree.map(repeated, self.batch.observation_spec, obs)

    def loss(self, weights: Any, samples: Samples) -> tuple[jax.Array, dict[str, jax.Array]]:
        settings = self.settings
        review = jax.vmap(self.agent.review, (None, None, 0, 0))(
            weights, None, samples.seen, samples.decision
        )

        def mean(each: jax.Array) -> jax.Array:
            return jnp.where(samples.active, each, 0).sum() / jnp.maximum(samples.active.sum(), 1)

        ratio = jnp.exp(jnp.where(samples.active, review.log_prob - samples.decision.log_prob, 0))
        clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
        policy_loss = -mean(jnp.minimum(ratio * samples.advantage, clipped * samples.advantage))
        value_loss = mean((review.value[:, 0] - samples.target) ** 2) / 2
        entropy = mean(review.entropy)
        loss = policy_loss + settings.value_weight * value_loss - settings.entropy_weight * entropy
        return loss, {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}


def from_config(batch: jaxenv.Batch, agent: training.Agent, config: training.Config) -> SimplePPO:
    """The command builds the batch and the agent from a config, and asks this for the Trainer."""
    settings = config.ppo
    if agent.initial_memory() is not None or agent.config.central_critic or settings.value_heads:
        raise ValueError("simple_ppo has no memory, no central critic and one value head")
    if isinstance(settings.learning_rate, tuple) or isinstance(settings.entropy_weight, tuple):
        raise ValueError("simple_ppo takes numbers for the learning rate and the entropy weight")
    if (batch.env.num_players * batch.num_envs * settings.rollout_steps) % settings.minibatches:
        raise ValueError("simple_ppo needs ppo.minibatches to divide the samples of a rollout evenly")
    return SimplePPO(batch, agent, settings)


training.register_algorithm("simple_ppo", from_config)


def main(map_name: str = "basesWorkers8x8", total_steps: int = 500_000, num_envs: int = 256) -> float:
    """Train against RandomBiasedAI in either seat, and return the share of fresh games that are then won."""
    game = jaxenv.make("microrts", map=map_name, observation="compact")
    env = jaxenv.Opponents(game, "random_biased", seat="any")
    env = jaxenv.SkipToDecision(env, max_ticks=8, skip_forced=True)
    network = training.NetworkConfig(kind="grid", width=64, channels=8, max_units=2, mirror=True)
    settings = training.PPOConfig(
        total_steps=total_steps,
        rollout_steps=32,
        minibatches=8,
        learning_rate=2e-3,
        discount=0.997,
        reward_scale=0.1,
    )
    ppo = SimplePPO(jaxenv.Batch(env, num_envs), training.Agent(env, network), settings)

    @jax.jit
    def train(key: jax.Array, params: Any) -> tuple[RunnerState, dict[str, jax.Array]]:
        weights_key, key = jax.random.split(key)
        start = ppo.init(key, params, ppo.agent.init(weights_key))
        return jax.lax.scan(lambda state, _: ppo.update(state, params), start, length=ppo.num_updates)

    state, _ = train(jax.random.key(0), ppo.batch.params)  # under `vmap`, it trains many seeds at once
    policy = training.TrainedPolicy(training.Agent(game, network), state.weights)
    win_rate = training.evaluate(game, policy, "random_biased", games=200).summary()["win_rate"]
    print(f"It wins {win_rate:.0%} of its games against random_biased")
    return win_rate


if __name__ == "__main__":
    main()
