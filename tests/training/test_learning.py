import jax
import numpy as np
import pytest

from jaxenv import Batch
from jaxenv.training import PPO, NetworkConfig, PPOConfig, TrainedPolicy, evaluate
from jaxenv.training.algorithms import value_heads
from jaxenv.training.networks.agent import Agent
from tests.helpers import KEY
from tests.marks import long_case
from tests.toys import Dot
from tests.training.games import Aim, Board, Cues

pytestmark = pytest.mark.slow

SETTINGS = PPOConfig(rollout_steps=12, sequence_steps=6, minibatches=2, learning_rate=1e-2)


def trainer(env, total_steps=12_000, **network):
    settings = SETTINGS.model_copy(update={"total_steps": total_steps})
    return PPO(Batch(env, 32), settings, NetworkConfig(**{"width": 16, "channels": 8, **network}))


def final_return(metrics):
    return np.asarray(metrics["episode_return"])[..., -3:].mean(axis=-1)


def test_every_seed_under_vmap_learns_to_name_the_cue():
    states, metrics = jax.vmap(trainer(Cues()).train)(jax.random.split(KEY, 3))
    assert (metrics["episode_return"][:, 0] < 1.3).all(), "chance is 1"
    assert (final_return(metrics) > 2.9).all()
    assert len({float(leaf.sum()) for leaf in jax.tree.leaves(states.weights)[1]}) == 3


@pytest.mark.long
def test_with_the_advantages_sign_flipped_it_learns_to_miss(monkeypatch):
    true = value_heads.advantages
    monkeypatch.setattr(value_heads, "advantages", lambda *args, **options: -true(*args, **options))
    # Other settings, so that no compiled update is shared with an honest test.
    assert final_return(trainer(Cues(), width=17).train(KEY)[1]) < 0.5


@pytest.mark.parametrize("memory", [long_case("gru"), "lstm"])
def test_a_memory_recalls_a_hidden_cue(memory):
    assert final_return(trainer(Cues(hidden=True), memory=memory).train(KEY)[1]) > 0.9, "chance is a third"


def test_a_set_encoder_in_bfloat16_learns_continuous_and_multi_discrete_actions():
    state, metrics = trainer(Aim(), 36_000, kind="set", precision="bfloat16").train(KEY)
    assert metrics["episode_return"][0] < -0.3
    assert final_return(metrics) > 0.7
    assert {leaf.dtype for leaf in jax.tree.leaves(state.weights)} == {np.dtype("float32")}


def test_a_cnn_learns_from_pixels():
    metrics = trainer(Dot(), kind="cnn").train(KEY)[1]
    assert metrics["episode_return"][0] < 2.5
    assert final_return(metrics) > 3.6, "always moving earns 35 / 9"


def test_a_grid_network_learns_orders_and_plays_them_on_a_larger_board():
    grid = trainer(Board(), kind="grid", max_units=2, view_radius=1, blocks=1)
    state, metrics = grid.train(KEY)
    assert final_return(metrics) > 0.97
    assert not metrics["deferred_units"].any()
    larger = Board(shape=(11, 9))
    policy = TrainedPolicy(Agent(larger, grid.network), state.weights)
    assert evaluate(larger, policy, games=100).episode_return.mean() > 0.9
