"""Copies that are made after a reset, as libraries make them to fill a vector environment."""

import copy
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import supersuit

from jaxenv.adapters import dm_env, gymnasium, pettingzoo, sb3
from jaxenv.adapters.teams import TeamEnv
from jaxenv.compat import pistonball_v6
from tests.adapters.test_every_host_adapter import seeded_sb3
from tests.helpers import assert_trees_equal
from tests.toys import Fuses

# How to make one, and how to reset it and read the number that the episode drew.
ADAPTERS = {
    "single": (lambda: gymnasium.Env(Fuses()), lambda env, seed: env.reset(seed=seed)[0]["luck"][0]),
    "vector": (
        lambda: gymnasium.VectorEnv(Fuses(), 1),
        lambda env, seed: env.reset(seed=seed)[0]["luck"][0, 0],
    ),
    "pettingzoo": (
        lambda: pettingzoo.ParallelEnv(Fuses()),
        lambda env, seed: env.reset(seed=seed)[0]["player_0"]["luck"][0],
    ),
    "sb3": (lambda: sb3.VecEnv(Fuses(), 1), lambda env, seed: seeded_sb3(env, seed)["luck"][0, 0]),
    "teams": (lambda: TeamEnv(Fuses()), lambda env, seed: env.reset(seed).obs[0][0]["luck"][0]),
}


def with_copies(env):
    """Two of them come from the same bytes, as those of worker processes do."""
    pickled = cloudpickle.dumps(env)
    return [env, copy.deepcopy(env), pickle.loads(pickled), pickle.loads(pickled)]


@pytest.mark.parametrize("first_seed", [None, 0])
@pytest.mark.parametrize("name", ADAPTERS)
def test_copies_differ_until_they_are_given_a_seed(name, first_seed):
    make, luck_of = ADAPTERS[name]
    env = make()
    luck_of(env, first_seed)
    copies = with_copies(env)
    assert len({luck_of(each, None) for each in copies for _ in range(3)}) == 12
    seeded = {tuple(luck_of(each, seed) for seed in (5, None, None)) for each in [*copies, make()]}
    assert len(seeded) == 1


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_copies_finish_the_running_episode_alike_and_restart_differently(mode):
    envs = gymnasium.VectorEnv(Fuses(), 1, mode)
    envs.reset(seed=0)
    first, *others = ([each.step([1, 1]) for _ in range(4)] for each in with_copies(envs))
    for steps in others:
        assert_trees_equal(steps[:2], first[:2])
    assert len({steps[-1][0]["luck"][0, 0] for steps in (first, *others)}) == 4


@pytest.mark.parametrize(("seed", "distinct"), [(None, 4), (0, 1)])
def test_a_seed_that_only_the_constructor_takes_goes_with_a_copy(seed, distinct):
    env = dm_env.Env(Fuses(), seed=seed)
    env.reset()
    assert len({each.reset().observation["luck"][0, 0] for each in with_copies(env)}) == distinct


def test_supersuits_copies_of_the_pistonball_drop_in_play_different_games():
    game = pistonball_v6.parallel_env(n_pistons=2, observation="vector")
    game.reset(seed=0)
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(game), 4)
    starts = [envs.reset()[0].reshape(4, -1) for _ in range(3)]
    assert len(np.unique(np.concatenate(starts), axis=0)) == 12
    np.testing.assert_array_equal(envs.reset(seed=3)[0][0], game.reset(seed=3)[0]["piston_0"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_worker_that_is_forked_after_a_reset_says_what_to_do():
    program = """
import multiprocessing
from jaxenv.adapters.pettingzoo import ParallelEnv
from tests.toys import Fuses
env = ParallelEnv(Fuses())
env.reset()
worker = multiprocessing.get_context("fork").Process(target=env.reset, daemon=True)
worker.start()
worker.join(60)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert 'call multiprocessing.set_start_method("spawn")' in result.stderr
