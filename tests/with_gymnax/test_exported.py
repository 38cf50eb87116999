import copy

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest
import rejax
from gymnax.environments import environment, spaces
from gymnax.wrappers import FlattenObservationWrapper, LogWrapper, StickyActionWrapper

import jaxenv
from jaxenv.adapters.gymnax import Env, FiveValueEnv
from tests.helpers import KEY
from tests.nmmo.worlds import OPTIONS
from tests.toys import NEVER, Dot, Drift, Fuses

pytestmark = pytest.mark.filterwarnings("error")


def play(env, params, steps, action=None):
    """What `step` returns, as `[slot, step, ...]`."""

    def in_slot(key):
        def step(state, key):
            chosen = env.action_space(params).sample(key) if action is None else action
            result = env.step(key, state, chosen, params)
            return result[1], result

        return jax.lax.scan(step, env.reset(key, params)[1], jax.random.split(key, steps))[1]

    return jax.device_get(jax.jit(jax.vmap(in_slot))(jax.random.split(KEY, 24)))


def test_the_log_wrapper_sees_the_learners_own_episodes():
    env = Env(Fuses(levels=((2, 9), (NEVER, 1)), max_steps=5))
    params = env.default_params.replace(max_steps_in_episode=3)
    obs, state, _, terminated, truncated, info = play(LogWrapper(env), params, 12, action=2)
    done = terminated | truncated
    assert terminated.any()
    assert truncated.any()
    assert not (terminated & truncated).any()
    lengths = np.where(terminated, 2, 3)[done]
    np.testing.assert_array_equal(info["returned_episode_lengths"][done], lengths)
    np.testing.assert_array_equal(info["returned_episode_returns"][done], 3 * lengths)
    np.testing.assert_array_equal(info["final_observation"]["step"][done], lengths)
    np.testing.assert_array_equal(obs["step"] == 0, done)
    np.testing.assert_array_equal(obs["step"], state.env_state.time)
    assert len(np.unique(obs["luck"][done][:, 0])) == done.sum()


def test_gymnaxs_own_step_agrees_with_ours():
    env = Env(Fuses(levels=((2, 9),)))
    state = env.reset(KEY)[1]
    for _ in range(3):
        ours, theirs = env.step(KEY, state, 1), environment.Environment.step(env, KEY, state, 1)
        assert jax.tree.all(jax.tree.map(np.array_equal, ours, theirs))
        state = ours[1]


@pytest.mark.parametrize(
    "env",
    [
        Env(Drift(), seat=2),
        StickyActionWrapper(FlattenObservationWrapper(Env(Dot())), 0.5),
        Env("pistonball", opponent="scripted", n_pistons=3, observation="vector", max_steps=3),
        Env("drive", opponent="scripted", scenes="generated:2", max_controlled=3, road_rows=8, max_steps=3),
        Env(jaxenv.mock("microrts", 3, map="basesWorkers4x4")),
    ],
    ids=["parts", "wrappers", "pistonball", "drive", "mock"],
)
def test_sampled_actions_play_and_observations_fit_their_space(env):
    params = env.default_params
    obs, _, _, terminated, truncated, info = play(env, params, 7)
    space = env.observation_space(params)
    assert obs.shape[2:] == space.shape
    assert space.contains(obs)
    assert (terminated | truncated).any(axis=1).all()
    assert not info["invalid_action"].any()


def test_neural_mmos_tables_and_nine_actions_fit_their_spaces():
    env = Env(jaxenv.mock("nmmo", 3, **OPTIONS))
    obs, _, _, _, truncated, info = play(env, env.default_params, 7)
    assert env.observation_space().contains(obs)
    assert (truncated.sum(axis=1) == 2).all()
    assert not info["invalid_action"].any()


def test_a_mini_games_layers_fit_their_space_and_its_timer_truncates():
    env = Env("sc2", seconds=2, screen=(8, 6))
    obs, _, _, terminated, truncated, _ = play(env, env.default_params, 9)
    assert env.observation_space().contains(obs)
    assert truncated[:, 3::4].all()
    assert not terminated.any()


def test_the_mask_is_the_learners():
    env = Env(Fuses())
    assert env.action_mask(env.reset(KEY)[1]).tolist() == [False, True, True, True]
    assert isinstance(env.action_space(), spaces.Discrete)
    assert env.num_actions == 4


def test_the_five_value_form_can_be_copied_and_has_one_flag():
    env = copy.deepcopy(FiveValueEnv(Fuses(levels=((2, 9), (NEVER, 1)), max_steps=3)))
    *_, done, info = play(env, env.default_params, 6)
    np.testing.assert_array_equal(done, info["terminated"] | info["truncated"])
    assert done[:, 1].any()
    assert not done[:, 1].all()


@pytest.mark.parametrize("continuous", [True, False])
def test_rejax_trains_on_it(continuous):
    game = jaxenv.make("pistonball", n_pistons=3, observation="vector", continuous=continuous, max_steps=4)
    sizes = {"total_timesteps": 32, "eval_freq": 32, "num_envs": 4, "num_steps": 8, "num_minibatches": 2}
    algorithm = rejax.PPO.create(env=FiveValueEnv(game, opponent="scripted"), **sizes)
    state, (lengths, returns) = jax.jit(algorithm.train)(jax.random.PRNGKey(0))
    assert state.global_step == 32
    assert lengths.max() == 4
    assert jnp.isfinite(returns).all()


def test_the_discount_is_zero_at_a_termination_alone():
    for fuse, expected in ((1, 0), (2, 1)):
        env = Env(Fuses(levels=((fuse, 9),), max_steps=1))
        assert env.step(KEY, env.reset(KEY)[1], 0)[-1]["discount"] == expected


def test_the_state_space_holds_the_states_and_a_state_can_be_drawn():
    env = Env("pistonball", n_pistons=2, observation="vector")
    _, state = env.reset(KEY)
    space = env.state_space(env.default_params)
    assert space.contains(state)
    assert not space.contains(jax.tree.map(lambda leaf: leaf * np.nan, state))
    figure, axes = env.render(state, env.default_params)
    assert axes.images[0].get_array().shape == (560, 160, 3)
    plt.close(figure)


def test_num_actions_is_the_width_of_a_networks_output():
    assert Env("microrts", map="basesWorkers4x4").num_actions == 16 * 78
    assert Env("pistonball").num_actions == 1
