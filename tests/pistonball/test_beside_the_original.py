"""The drop-in and the original, each given the same arguments, seed and actions."""

import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

import jaxenv
from jaxenv.compat import pistonball_v6
from tests.oracles.pistonball_original import original, position_of, under_supersuit
from tests.pistonball.frames import assert_frames_agree

pytestmark = pytest.mark.slow

ARGUMENTS = [
    {},
    {"n_pistons": 2, "random_drop": False},
    {"n_pistons": 3, "continuous": False, "random_rotate": False},
    {"n_pistons": 7, "ball_friction": 1.5, "time_penalty": -2.0, "ball_mass": 9.0, "ball_elasticity": 0.2},
]


def sample(env, rng):
    space = env.action_space("piston_0")
    return {
        agent: rng.uniform(-1, 1, 1).astype(np.float32) if space.shape else int(rng.integers(3))
        for agent in env.agents
    }


def our_position(env):
    return jaxenv.kit.trees.index(env.games.state.game, 0)


@pytest.mark.parametrize("arguments", ARGUMENTS, ids=str)
def test_a_seed_gives_the_same_start_and_first_steps(arguments):
    ours, theirs = pistonball_v6.parallel_env(**arguments), original(render_mode=None, **arguments)
    assert ours.possible_agents == theirs.possible_agents
    assert ours.state_space == theirs.state_space
    for space in ("observation_space", "action_space"):
        assert getattr(ours, space)("piston_1") == getattr(theirs, space)("piston_1")
    rng, errors = np.random.default_rng(0), []
    for seed in (0, None, *range(1, 19)):
        assert ours.reset(seed=seed)[1] == theirs.reset(seed=seed)[1]
        np.testing.assert_array_equal(our_position(ours).ball, position_of(theirs).ball)
        for _ in range(3):
            actions = sample(theirs, rng)
            found, expected = ours.step(actions), theirs.step(actions)
            here, there = our_position(ours), position_of(theirs)
            np.testing.assert_allclose(here.pistons, there.pistons, atol=1e-3)
            errors.append(np.hypot(here.ball.x - there.ball.x, here.ball.y - there.ball.y))
            if int(here.ball.x) != int(there.ball.x):
                break
            assert found[1] == pytest.approx(expected[1], abs=1e-4)
            assert found[2:] == expected[2:]
            assert ours.agents == theirs.agents
            if not theirs.agents:
                break
    # The original's order of contacts follows its spatial index, which now and then makes a difference.
    assert (np.quantile(errors, [0.75, 0.95]) < [0.06, 1.8]).all()


def test_pictures_agree_on_the_originals_own_positions():
    theirs, rng = under_supersuit(original(), 1, linear_interp=False), np.random.default_rng(0)
    full, small = jaxenv.make("pistonball"), jaxenv.make("pistonball", observation="blue", size=(84, 84))
    theirs.reset(seed=0)
    for _ in range(6):
        obs = theirs.step(sample(theirs, rng))[0]
        position = position_of(theirs)
        assert_frames_agree(full.render(position), theirs.state())
        assert_frames_agree(np.array(small.observe(position))[..., 0], np.stack(list(obs.values())))
        strips = np.stack([theirs.unwrapped.observe(agent) for agent in theirs.agents])
        assert_frames_agree(np.array(full.observe(position)), strips)
        above_the_heads = slice(int(position.pistons.min()) - 5)
        assert (full.render(position) != theirs.state())[above_the_heads].any(axis=-1).sum() < 80
    with pytest.raises(AssertionError):
        assert_frames_agree(full.render(position.replace(pistons=position.pistons + 1)), theirs.state())


def test_a_win_on_the_last_step_sets_both_flags_as_the_original_does():
    arguments = {"n_pistons": 2, "random_drop": False, "random_rotate": False, "max_cycles": 1}
    for env in (pistonball_v6.parallel_env(**arguments), original(**arguments)):
        env.reset(seed=0)
        _, _, terminated, truncated, _ = env.step(dict.fromkeys(env.agents, np.zeros(1, np.float32)))
        assert terminated["piston_0"]
        assert truncated["piston_0"]
        assert not env.agents


@pytest.mark.filterwarnings("error")
def test_pettingzoos_checkers_accept_both_forms():
    parallel_api_test(pistonball_v6.parallel_env(n_pistons=3), 10)
    parallel_seed_test(lambda: pistonball_v6.parallel_env(n_pistons=3), 10)
    api_test(pistonball_v6.env(n_pistons=3, max_cycles=5), 10)


def test_supersuit_wraps_the_drop_in():
    import supersuit

    env = under_supersuit(pistonball_v6.parallel_env(n_pistons=8, max_cycles=2), 3)
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 2)
    obs, _ = envs.reset()
    assert obs.shape == (16, 84, 84, 3)
    assert (obs[:8] != obs[8:]).any()
    assert [envs.step(np.zeros((16, 1), np.float32))[3].all() for _ in range(4)] == [False, True] * 2


def test_observations_are_live_without_a_render_mode():
    env = pistonball_v6.parallel_env(n_pistons=3)
    before = env.reset(seed=0)[0]["piston_1"]
    after = env.step(dict.fromkeys(env.agents, np.ones(1)))[0]["piston_1"]
    assert (before != after).any()
    np.testing.assert_array_equal(after, env.state()[40:497, 40:160])
