import re

import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from examples import ppo as example
from jaxenv import Batch
from jaxenv.training import estimate_advantages, evaluate_run, load_policy, read_metrics, train
from jaxenv.training.algorithms.registry import ALGORITHMS
from jaxenv.training.runs.checkpoints import Checkpoint
from tests.helpers import KEY, assert_trees_equal
from tests.toys import NEVER, Fuses
from tests.training.small_runs import small_config, small_run

OWN = {"algorithm": "simple_ppo", "league": {"opponents": "random", "past": 1, "snapshot_every": 5}}


def test_the_public_advantage_estimate_bootstraps_a_time_limit_and_discounts_ticks():
    batch = Batch(jaxenv.FrameSkip(Fuses(levels=((NEVER, 2),), max_steps=3), 2), 1)

    def idle(weights, memory, key, ts):
        return jnp.zeros((2, 1), int), memory, None

    _, steps = batch.rollout(KEY, idle, batch.reset(KEY), 3, on_end=lambda *_: jnp.full(2, 40.0))
    assert steps.reward[..., 0].tolist() == [[2, 2], [1, 0], [2, 2]]
    advantage = estimate_advantages(steps, jnp.zeros((3, 2, 1)), jnp.full((2, 1), 8.0), 0.5, 1.0)
    assert advantage[..., 0].tolist() == [[2 + (1 + 20) / 4, 2], [1 + 20, 0], [2 + 8 / 4, 2]]
    with pytest.raises(ValueError, match="give the rollout an on_end"):
        estimate_advantages(steps._replace(info={}), advantage, advantage[0])


@pytest.mark.slow
def test_the_example_has_a_league_checkpoints_and_evaluation_and_resumes_exactly(tmp_path):
    def on_two_devices(folder, **run):
        return train(small_config(**OWN, run=run), tmp_path / folder, resume=True, progress=False)

    unbroken = on_two_devices("unbroken")
    rows = read_metrics(tmp_path / "unbroken")
    assert all((row["episodes"], row["agent_steps"]) == (32 * 4, row["steps"]) for row in rows)
    assert all(row["games/random"] + row["games/past"] == 32 * 4 for row in rows)
    assert rows[0]["episode_return"] < 1.3 < 2.8 < rows[-1]["episode_return"]
    assert np.mean([row["win_rate/past"] for row in rows[-5:]]) < 0.4, "its past has learnt too"
    assert evaluate_run(tmp_path / "unbroken", "random", 40).episode_return.mean() > 2.8

    def stop_early(row):
        if row["update"] == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(small_config(**OWN), tmp_path / "broken", on_metrics=stop_early, progress=False)
    assert Checkpoint.open(tmp_path / "broken").path.name == "1"
    assert_trees_equal(on_two_devices("broken").weights, unbroken.weights)
    assert_trees_equal(load_policy(tmp_path / "broken").weights, unbroken.weights)


class Idle:
    """A Trainer that does nothing, except for what `fault` names."""

    steps_per_update = 1

    def __init__(self, batch, agent, config, fault):
        self.batch, self.fault = batch, fault

    def init(self, key, params, weights):
        carry = None if self.fault == "batch" else self.batch.reset(key, params=params)
        return example.RunnerState(None if self.fault == "weights" else weights, jnp.zeros(2), carry, key)

    def update(self, state, params):
        if self.fault == "form":
            return state._replace(optimizer=jnp.zeros(3)), {}
        return state if self.fault == "pair" else (state, {"loss": state.optimizer})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fault": "weights"}, "must keep the weights that init is given"),
        ({"fault": "batch"}, "must keep the batch's state in its own once, and has it 0 times"),
        ({"fault": "pair"}, "must return its state and a dict of metrics"),
        ({"fault": "form"}, "state.optimizer was float32[2] and is float32[3]"),
        ({"fault": "metric"}, "must give each metric as a scalar, unlike 'loss'"),
        ({}, "The algorithm 'idle' needs the option 'fault'"),
    ],
)
def test_a_breach_of_the_protocol_is_named_before_anything_is_written(
    options, message, tmp_path, monkeypatch
):
    monkeypatch.setitem(ALGORITHMS.factories, "idle", Idle)
    with pytest.raises(ValueError, match=re.escape(message)):
        small_run(tmp_path / "run", algorithm="idle", algorithm_options=options)
    assert not (tmp_path / "run").exists()
