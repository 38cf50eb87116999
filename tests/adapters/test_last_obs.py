"""A vector adapter writes each observation over one that it keeps for itself."""

import copy

import numpy as np
import pytest

import jaxenv
from jaxenv.adapters.gymnasium import VectorEnv
from tests.helpers import assert_trees_equal
from tests.toys import Blanks, LeavesStaleRows

pytestmark = pytest.mark.filterwarnings("error")


class WritesEveryRow(Blanks):
    reobserve_batch = jaxenv.Environment.reobserve_batch


def play(envs, steps):
    """Every result, held until the end. Finished games are reset by hand where the mode asks for that."""
    results = []
    for _ in range(steps):
        results.append(envs.step(np.ones(envs.num_envs, int)))
        if envs.games.ended.any() and envs.autoreset_mode.value == "Disabled":
            results.append(envs.reset(options={"reset_mask": envs.games.ended}))
    return results


@pytest.mark.parametrize(
    ("mode", "opponent"), [("NextStep", None), ("SameStep", None), ("Disabled", None), ("SameStep", "random")]
)
@pytest.mark.parametrize("packed", [False, True])
def test_it_changes_no_result_and_no_array_that_the_user_holds(mode, opponent, packed):
    games = Blanks(), WritesEveryRow()
    pair = [VectorEnv(game, 3, mode, opponent, packed=packed, device_arrays=True) for game in games]
    assert_trees_equal(*([envs.reset(seed=0), *play(envs, 12)] for envs in pair))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_games_own_reobserve_batch_is_used(mode):
    envs = VectorEnv(LeavesStaleRows(levels=((1, 4),)), 2, mode, packed=False)
    envs.reset(seed=0)
    assert play(envs, 2)[-1][0]["fuse"].tolist() == [1, 4, 1, 4]


def test_a_copy_keeps_an_observation_of_its_own():
    envs = VectorEnv(Blanks(), 3, "SameStep", packed=False, device_arrays=True)
    envs.reset(seed=0, options={"level_ids": 0})
    play(envs, 1)
    twin = copy.deepcopy(envs)
    assert_trees_equal(play(envs, 2), play(twin, 2))
