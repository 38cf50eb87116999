import jax
import numpy as np

from jaxenv import Batch
from jaxenv.training import NetworkConfig
from jaxenv.training.algorithms.rollout import Collector
from jaxenv.training.networks.agent import Agent
from tests.helpers import KEY
from tests.toys import Blanks, LeavesStaleRows


def seen_fuses(game):
    """Player 0's `fuse` before each of six steps and after the last, in one slot."""
    collector = Collector(Batch(game, 2, devices=jax.devices()), Agent(game, NetworkConfig(width=8)))

    @jax.jit
    def collect(params):
        return collector.collect(collector.agent.init(KEY), collector.start(KEY, params), KEY, 6, params)

    position, rollout, _ = collect(collector.batch.params)
    return np.append(rollout.sights.obs["fuse"][:, 1, 0], position.obs["fuse"][0, 1]).tolist()


def test_a_rollout_writes_each_observation_over_the_last():
    levels = ((1, 4),)
    assert seen_fuses(Blanks(levels=levels)) == [1, 1, 0, 0, 1, 1, 0]
    assert seen_fuses(LeavesStaleRows(levels=levels)) == [1] * 7, "stale rows show that it does"
