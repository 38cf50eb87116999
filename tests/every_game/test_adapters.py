"""Each game through each host adapter. `tests/with_gymnax` has the adapters to JAX libraries."""

import copy
import enum

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecVideoRecorder

from jaxenv.adapters import dm_env, pettingzoo, sb3
from jaxenv.adapters.teams import TeamEnv, Teams
from jaxenv.games import BUILT_IN
from tests.every_game.games import GAMES, LIMIT, OPTIONS, every_game, fingerprint, noop
from tests.helpers import KEY, assert_trees_equal
from tests.marks import long_except

pytestmark = pytest.mark.slow


class Choice(enum.Enum):
    ONE = 1


def started(name, seed=0):
    env = pettingzoo.ParallelEnv(GAMES[name])
    env.reset(seed=seed)
    return env


def step_with(env, name, value):
    """The first agent's action holds nothing but `value`."""
    idle = noop(GAMES[name])

    def filled(leaf):
        return value if not leaf.shape else [filled(part) for part in leaf]

    return env.step({**dict.fromkeys(env.agents, idle), env.agents[0]: jax.tree.map(filled, idle)})


@pytest.mark.parametrize("name", long_except(BUILT_IN, "nmmo", "pistonball", "sc2"))
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_accepts_the_registered_id(name):
    check_env(gymnasium.make(BUILT_IN[name].gymnasium_id, **OPTIONS[name], max_steps=LIMIT).unwrapped)


@every_game
def test_pettingzoos_checker_accepts_it(name):
    parallel_api_test(pettingzoo.ParallelEnv(GAMES[name]), 2 * LIMIT)


@every_game
def test_dm_env_keeps_to_its_specs_and_the_discount_at_the_limit(name):
    game = GAMES[name]
    env = dm_env.Env(game, seed=0)
    env.reset()
    action = jax.tree.map(lambda leaf, spec: np.broadcast_to(leaf, spec.shape), noop(game), env.action_spec())
    steps = [env.step(action) for _ in range(LIMIT)]
    assert [step.last() for step in steps] == [False] * (LIMIT - 1) + [True]
    assert np.ravel(steps[-1].discount)[0] == 1
    jax.tree.map(lambda spec, leaf: spec.validate(leaf), env.observation_spec(), steps[-1].observation)


@every_game
def test_teams_play_a_whole_episode_on_the_host_and_group_inside_jit(name):
    env, teams = TeamEnv(GAMES[name]), Teams(GAMES[name])
    env.reset(seed=0)
    assert [env.step({}).episode_done for _ in range(LIMIT)] == [False] * (LIMIT - 1) + [True]

    def one_step(key):
        state, step = teams.reset(key)
        return teams.step(key, state, teams.sample_action(key, step))[1]

    assert jax.eval_shape(one_step, KEY).reward.shape == (len(env.seating), len(env.seating[0]))


@pytest.mark.parametrize("name", long_except(BUILT_IN, "pistonball", "sc2"))
def test_stable_baselines_learns_and_records_a_video(name, tmp_path):
    envs = sb3.VecEnv(GAMES[name], 1)
    envs.reset()
    assert envs.render(mode="rgb_array").shape[2] == 3
    policy = "MultiInputPolicy" if isinstance(envs.observation_space, gymnasium.spaces.Dict) else "MlpPolicy"
    recorded = VecVideoRecorder(envs, str(tmp_path), lambda step: step == 0, video_length=2)
    sizes = {
        "n_steps": LIMIT,
        "batch_size": LIMIT * envs.num_envs,
        "n_epochs": 1,
        "policy_kwargs": {"net_arch": [8]},
    }
    model = (PPO if name == "pistonball" else MaskablePPO)(policy, recorded, **sizes, device="cpu").learn(1)
    recorded.close()
    assert {episode["l"] for episode in model.ep_info_buffer} == {LIMIT}
    assert [video.stat().st_size > 0 for video in tmp_path.glob("*.mp4")] == [True]


@every_game
def test_every_spelling_of_an_integer_is_the_same_action(name):
    expected = step_with(started(name), name, 1)
    for one in (np.int32(1), jnp.array(1), Choice.ONE, 1.0):
        assert_trees_equal(step_with(started(name), name, one), expected)


@every_game
def test_a_bad_action_name_or_shape_is_named_and_changes_nothing(name):
    env, idle = started(name), noop(GAMES[name])
    for value in (np.nan,) if name == "pistonball" else (9999, -1, 0.5, np.nan):
        with pytest.raises(ValueError, match=f"player_0: action.* is {value}, but must be"):
            step_with(env, name, value)
    for actions, message in (
        ({"player0": idle}, "Did you mean 'player_0'"),
        ({}, r"lacks \['player_0'"),
        (dict.fromkeys(env.agents, jax.tree.map(lambda leaf: leaf[..., None], idle)), "must have shape"),
    ):
        with pytest.raises(ValueError, match=message):
            env.step(actions)
    assert_trees_equal(step_with(env, name, 1), step_with(started(name), name, 1))


@every_game
def test_seed_0_repeats_and_copies_without_a_seed_differ(name):
    def six_starts(env, seed=None):
        return fingerprint([env.reset(seed=each)[0] for each in (seed, *[None] * 5)])

    env = pettingzoo.ParallelEnv(GAMES[name])
    assert six_starts(copy.deepcopy(env)) != six_starts(copy.deepcopy(env))
    assert six_starts(copy.deepcopy(env), 0) == six_starts(copy.deepcopy(env), 0)


@every_game
def test_closing_one_env_leaves_another_alone(name):
    closed, other = started(name, 1), started(name)
    step_with(closed, name, 1)
    closed.close()
    assert_trees_equal(step_with(other, name, 1), step_with(started(name), name, 1))
