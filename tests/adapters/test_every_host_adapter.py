"""What all host adapters promise, each driven through its own interface."""

import copy
import enum
import pickle
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import jaxenv
from jaxenv.adapters import dm_env, gymnasium, pettingzoo, sb3
from tests.helpers import assert_trees_equal
from tests.toys import Fuses

pytestmark = pytest.mark.filterwarnings("error")

PISTONS = jaxenv.make("pistonball", n_pistons=2, observation="vector")


class Choice(enum.Enum):
    TWO = 2


def seeded_sb3(envs, seed):
    if seed is not None:
        envs.seed(seed)
    return envs.reset()


# How to make one, reset it, and play a pair of actions.
ADAPTERS = {
    "gymnasium": (
        lambda game, seed: gymnasium.VectorEnv(game, 1),
        lambda env, seed: env.reset(seed=seed)[0],
        lambda env, actions: env.step(actions)[:2],
    ),
    "device_arrays": (
        lambda game, seed: gymnasium.VectorEnv(game, 1, device_arrays=True),
        lambda env, seed: env.reset(seed=seed)[0],
        lambda env, actions: env.step(actions)[:2],
    ),
    "pettingzoo": (
        lambda game, seed: pettingzoo.ParallelEnv(game),
        lambda env, seed: env.reset(seed=seed)[0],
        lambda env, actions: env.step(dict(zip(env.agents, actions, strict=True)))[:2],
    ),
    "sb3": (lambda game, seed: sb3.VecEnv(game, 1), seeded_sb3, lambda env, actions: env.step(actions)[:2]),
    "dm_env": (
        lambda game, seed: dm_env.Env(game, seed=seed),
        lambda env, seed: env.reset().observation,
        lambda env, actions: env.step(actions)[1:],
    ),
}


@pytest.fixture(params=ADAPTERS)
def adapter(request):
    return ADAPTERS[request.param]


def started(adapter, game):
    env = adapter[0](game, 0)
    adapter[1](env, 0)
    return env


@pytest.mark.parametrize(
    ("game", "actions", "message"),
    [
        (Fuses(), [0, 99], "player.1.* is 99, but must be a whole number from 0 to 3"),
        (Fuses(), [-1, 0], "player.0.* is -1"),
        (Fuses(), [0, 0.5], "player.1.* is 0.5"),
        (Fuses(), [0, np.nan], "player.1.* is nan"),
        (Fuses(), [[0], [0]], "must have shape"),
        (Fuses(), [0, "up"], "must hold numbers"),
        (PISTONS, [[0.5], [np.nan]], "player.1.* is nan, but must be a finite number from -1.0 to 1.0"),
        (PISTONS, [0.5, 0.5], "must have shape"),
    ],
)
def test_a_bad_action_raises_and_changes_nothing(adapter, game, actions, message):
    env, untouched = started(adapter, game), started(adapter, game)
    with pytest.raises(ValueError, match=message):
        adapter[2](env, actions)
    good = np.ones((2, *game.action_spec.shape))
    assert_trees_equal(adapter[2](env, good), adapter[2](untouched, good))


@pytest.mark.parametrize("two", [np.int32(2), jnp.array(2), Choice.TWO, 2.0, torch.tensor(2)], ids=repr)
def test_every_spelling_of_an_integer_is_the_same_action(adapter, two):
    assert_trees_equal(*(adapter[2](started(adapter, Fuses()), [1, each]) for each in (two, 2)))


def test_a_seed_repeats_over_three_episodes_and_copies_without_one_differ(adapter):
    def starts(env, seed):
        observations = [adapter[1](env, each) for each in (seed, None, None)]
        return [
            np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(obs)]).tobytes() for obs in observations
        ]

    assert starts(adapter[0](Fuses(), 0), 0) == starts(adapter[0](Fuses(), 0), 0)
    env = adapter[0](Fuses(), None)
    copies = env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert len({start for each in copies for start in starts(each, None)}) == 9


def test_a_mock_plays(adapter):
    result = adapter[2](started(adapter, jaxenv.mock(PISTONS)), np.zeros((2, 1)))
    assert {*np.hstack([np.ravel(leaf) for leaf in jax.tree.leaves(result)]).tolist()} == {0, 1}


def test_a_missing_library_names_its_extra():
    program = """
import importlib, sys
sys.modules.update(dict.fromkeys(["pettingzoo", "stable_baselines3", "dm_env", "gymnax", "jaxmarl"]))
for name in sys.argv[1:]:
    try:
        importlib.import_module("jaxenv." + name)
    except ImportError as error:
        print(str(error).split()[-1])
"""
    extras = {
        f"adapters.{name}": name.replace("_", "-")
        for name in ("pettingzoo", "sb3", "dm_env", "gymnax", "jaxmarl")
    }
    extras["compat.pistonball_v6"] = "pettingzoo"
    printed = subprocess.run(
        [sys.executable, "-c", program, *extras], capture_output=True, text=True, check=True
    )
    assert printed.stdout.split() == [f'"jaxenv[{extra}]"' for extra in extras.values()]
