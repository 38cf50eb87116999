import jax
import numpy as np

from jaxenv import Batch
from jaxenv.training import PPO, NetworkConfig
from jaxenv.training.algorithms.collector import Actors
from tests.helpers import KEY
from tests.toys import Blanks, LeavesStaleRows


def seen_fuses(game):
    """Player 0's `fuse` before each of six steps and after the last, in one slot."""
    collector = PPO(Batch(game, 2, devices=jax.devices()), network=NetworkConfig(width=8)).collector

    @jax.jit
    def collect(params):
        return collector.collect(
            Actors(collector.agent.init(KEY)), collector.start(KEY, params), KEY, 6, params
        )

    position, rollout, _ = collect(collector.batch.params)
    return np.append(rollout.inputs.obs["fuse"][:, 1, 0], position.obs["fuse"][0, 1]).tolist()


def test_a_rollout_writes_each_observation_over_the_last():
    levels = ((1, 4),)
    assert seen_fuses(Blanks(levels=levels)) == [1, 1, 0, 0, 1, 1, 0]
    assert seen_fuses(LeavesStaleRows(levels=levels)) == [1] * 7, "stale rows show that it does"
