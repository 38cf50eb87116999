import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch
from jaxenv.kit import code_path
from jaxenv.training import (
    PPO,
    Agent,
    AgentInput,
    ForUnits,
    NetworkConfig,
    NetworkOutput,
    Normal,
    PPOConfig,
    TrainedPolicy,
    evaluate,
    register_network,
)
from jaxenv.training.networks.registry import NETWORKS
from tests.helpers import KEY
from tests.training.games import Aim, Board, Cues, Recurrent

SETTINGS = PPOConfig(
    total_steps=12_000, rollout_steps=12, sequence_steps=6, minibatches=2, learning_rate=1e-2
)


class Answers(nn.Module):
    """It returns whatever `answer` makes of a number that depends on its weights, and of its input."""

    answer: object

    @nn.compact
    def __call__(self, inputs):
        return self.answer(nn.Dense(1)(jnp.ravel(inputs.obs))[0], inputs)


class Normalizes(nn.Module):
    @nn.compact
    def __call__(self, inputs):
        hidden = nn.BatchNorm(use_running_average=True)(inputs.obs)
        return NetworkOutput(nn.Dense(4)(hidden), hidden[0])


@pytest.mark.parametrize(
    ("game", "answer", "message"),
    [
        (Cues(), lambda x, _: (jnp.zeros(4), x), "must return a NetworkOutput"),
        (
            Cues(),
            lambda x, _: NetworkOutput(jnp.zeros(3), x),
            r"action logits of shape \(4,\), not float32\[3\]",
        ),
        (Cues(), lambda x, _: NetworkOutput(jnp.zeros(4), jnp.zeros(2)), r"a value of shape \(1,\)"),
        (Cues(), lambda x, _: NetworkOutput(jnp.zeros(4), x, x), "a memory like its initial_memory"),
        (
            Cues(),
            lambda x, inputs: inputs.obs["planes"],
            r"cannot be called .* obs is float32\[3\]. \w+Error",
        ),
        (Board(), lambda x, _: NetworkOutput(ForUnits(jnp.zeros((1, 3))), x), r"ForUnits of shape \(15, 3\)"),
        (Aim(), lambda x, _: NetworkOutput(jnp.zeros(5), x), "an action with the structure of"),
        (
            Aim(),
            lambda x, _: NetworkOutput({"dial": jnp.zeros(1), "keys": jnp.zeros(5)}, x),
            r"action\['dial'\] a Normal\(mean, log_std\) of shape \(1,\)",
        ),
    ],
)
def test_a_breach_of_the_contract_is_named(game, answer, message):
    with pytest.raises(ValueError, match="The network Answers .*" + message):
        PPO(Batch(game, 4), network=Answers(answer))


def test_weights_outside_params_are_refused():
    with pytest.raises(ValueError, match=r"batch_stats.*In place of BatchNorm"):
        Agent(Cues(), module=Normalizes())


def test_only_the_value_may_read_the_global_observation():
    def agent(answer):
        return Agent(Cues(), NetworkConfig(central_critic=True), module=Answers(answer))

    agent(lambda x, inputs: NetworkOutput(x * jnp.ones(4), inputs.global_obs.sum()))
    with pytest.raises(ValueError, match="lets global_obs reach its action"):
        agent(lambda x, inputs: NetworkOutput(inputs.global_obs.sum() * jnp.ones(4), x))


def test_a_registered_network_takes_its_keys_and_keeps_its_own_defaults():
    agent = Agent(Cues(), NetworkConfig(kind="recurrent", options={"gain": 2.0}))
    assert (agent.network.width, agent.network.gain) == (16, 2.0)
    assert (agent.config.width, agent.config.options) == (16, {"gain": 2.0}), "so that a run stores them"
    assert Agent(Cues(), NetworkConfig(kind="recurrent", width=5)).initial_memory().shape == (5,)
    mistakes = {
        "Did you mean 'gain'": {"kind": "recurrent", "options": {"gian": 1}},
        "Set network.width": {"kind": "recurrent", "options": {"width": 1}},
        "has no argument named memory": {"kind": "recurrent", "memory": "lstm"},
        "'mlp' takes no options": {"options": {"gain": 1}},
        "Unknown network.kind 'unknown'.*--import": {"kind": "unknown"},
    }
    for message, keys in mistakes.items():
        with pytest.raises(ValueError, match=message):
            Agent(Cues(), NetworkConfig(**keys))
    with pytest.raises(ValueError, match="'mlp' is taken"):
        register_network("mlp", Recurrent)


@pytest.mark.long
def test_a_network_with_its_own_memory_recalls_a_hidden_cue():
    ppo = PPO(Batch(jaxenv.Opponents(Cues(hidden=True), "random"), 32), SETTINGS, Recurrent())
    policy = ppo.policy(ppo.train(KEY)[0])
    assert evaluate(policy.env, policy, games=100).episode_return.mean() > 0.85, "chance is a third"


def test_a_kind_that_is_defined_again_shares_no_compiled_code(monkeypatch):
    def first_weights(number):
        class Constant(nn.Module):
            @nn.compact
            def __call__(self, inputs):
                self.param("number", nn.initializers.constant(number), ())
                return NetworkOutput(jnp.zeros(4), inputs.obs[0])

        monkeypatch.setitem(NETWORKS.factories, "constant", Constant)
        return PPO(Batch(Cues(), 4), network=NetworkConfig(kind="constant")).init(KEY).weights["params"]

    assert [first_weights(number)["number"] for number in (1, 2)] == [1, 2]


@pytest.mark.slow
def test_a_network_learns_continuous_and_multi_discrete_actions():
    class Mixed(nn.Module):
        @nn.compact
        def __call__(self, inputs):
            hidden = inputs.obs.sum(axis=0)
            dial = Normal(nn.Dense(1)(hidden), self.param("log_std", nn.initializers.constant(-1.0), ()))
            return NetworkOutput({"dial": dial, "keys": nn.Dense(5)(hidden)}, nn.Dense(1)(hidden))

    settings = SETTINGS.model_copy(update={"total_steps": 36_000, "learning_rate": 3e-2})
    metrics = PPO(Batch(Aim(), 32), settings, Mixed()).train(KEY)[1]
    assert metrics["episode_return"][0] < 0 < 0.7 < metrics["episode_return"][-3:].mean()


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrowdedBoard(Board):
    """Seven units, each of which still earns a half for its order."""

    def start(self, key, level, params):
        units = jnp.zeros(15, jnp.int32).at[:7].set(jnp.arange(7) % 2 + 1)
        return (
            super().start(key, level, params).replace(units=jax.random.permutation(key, units).reshape(3, 5))
        )


@pytest.mark.parametrize("accelerator", [False, True])
def test_play_gives_every_idle_unit_its_order_whatever_max_units_is(accelerator):
    def knows_the_orders(x, inputs):
        return NetworkOutput(jnp.pad(100 * inputs.obs, [(0, 0), (0, 0), (1, 0)]), x)

    game = CrowdedBoard()
    agent = Agent(game, NetworkConfig(max_units=2), module=Answers(knows_the_orders))
    weights, (_, ts) = agent.init(KEY), game.reset(KEY)
    in_training = jax.jit(agent.act)(weights, None, KEY, AgentInput(ts.obs[0], 0, True), ts.action_mask[0])
    assert (np.count_nonzero(in_training.action), in_training.decision.units[0].deferred) == (2, 5)
    policy = TrainedPolicy(agent, weights)
    with code_path(accelerator=accelerator):
        assert evaluate(game, policy, games=8).episode_return.tolist() == [3.5] * 8
    assert np.count_nonzero(policy.as_function()(ts.obs[0], ts.action_mask[0])) == 7
