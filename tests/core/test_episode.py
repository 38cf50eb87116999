import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from tests.helpers import KEY, assert_trees_equal
from tests.toys import NEVER, TOYS, Dot, Drift, Fuses

ZEROS = np.zeros(2, np.int32)


def play(env, steps, action=ZEROS, **options):
    state, ts = env.reset(KEY, **options)
    history = []
    for _ in range(steps):
        state, ts = env.step(KEY, state, action, params=options.get("params"))
        history.append(ts)
    return state, jax.tree.map(lambda *leaves: np.stack(leaves), *history)


def test_one_of_two_players_dies_on_step_2_of_4():
    _, ts = play(Fuses(levels=((2, NEVER),), max_steps=4), 5)
    assert ts.terminated.T.tolist() == [[0, 1, 0, 0, 0], [0, 0, 0, 0, 0]]
    assert ts.truncated.T.tolist() == [[0, 0, 0, 0, 0], [0, 0, 0, 1, 0]]
    assert ts.done.T.tolist() == [[0, 1, 1, 1, 1], [0, 0, 0, 1, 1]]
    assert ts.reward.T.tolist() == [[1, 1, 0, 0, 0], [1, 1, 1, 1, 0]]
    assert (ts.active == ~ts.done).all()
    assert ts.obs["step"][1, 0] == 2


def test_termination_wins_over_the_limit():
    _, ts = play(Fuses(levels=((3, NEVER),), max_steps=3), 3)
    assert ts.terminated[-1].tolist() == [True, False]
    assert ts.truncated[-1].tolist() == [False, True]


def test_a_crash_and_its_penalty_come_on_one_step():
    action = {"push": np.array([[1, 0], [0, 0], [0, 0]], np.float32), "gears": np.zeros((3, 2), np.int32)}
    _, ts = play(Drift(), 4, action)
    assert ts.terminated[:, 0].tolist() == (ts.reward[:, 0] < -5).tolist() == [0, 0, 1, 0]


def test_padding_is_done_from_the_start_and_never_flagged():
    env = Fuses(levels=((2, 0),))
    _, first = env.reset(KEY)
    _, ts = play(env, 3)
    assert first.done.tolist() == [False, True]
    assert first.active.tolist() == [True, False]
    assert not (ts.terminated | ts.truncated)[:, 1].any()
    assert not ts.reward[:, 1].any()


def test_a_finished_state_is_frozen():
    env = Fuses()
    state, _ = play(env, 3)
    after, ts = env.step(KEY, state, np.array([3, 99]))
    assert_trees_equal(after, state)
    assert not any(leaf.any() for leaf in jax.tree.leaves((ts.reward, ts.terminated, ts.truncated, ts.info)))


def test_a_level_is_an_id_or_data_or_drawn():
    env = TOYS["fuses"]
    assert env.reset(KEY, level=2)[0].fuses.tolist() == [1, 0]
    state, _ = env.reset(KEY, level=np.array([5, 6], np.int32))
    assert (state.level, state.fuses.tolist()) == (-1, [5, 6])
    states, _ = jax.vmap(env.reset)(jax.random.split(KEY, 40))
    assert set(states.level.tolist()) == {0, 1, 2}


@pytest.mark.parametrize(
    ("level", "error"), [(3, ValueError), (-1, ValueError), (0.5, TypeError), ("a", TypeError)]
)
def test_a_level_that_does_not_exist_is_refused(level, error):
    with pytest.raises(error, match="level"):
        TOYS["fuses"].reset(KEY, level=level)


def test_changing_params_takes_effect_and_never_recompiles():
    env, traces = Drift(), []

    @jax.jit
    def first_step(params):
        traces.append(params)
        state, _ = env.reset(KEY, params=params)
        action = {"push": jnp.ones((3, 2)), "gears": jnp.zeros((3, 2), int)}
        after, ts = env.step(KEY, state, action, params=params)
        return (after.position - state.position)[0, 0], ts.truncated[0]

    assert jax.device_get(first_step(env.params)) == (pytest.approx(0.4), False)
    assert jax.device_get(first_step(env.params.replace(speed=0.25, max_steps=1))) == (
        pytest.approx(0.25),
        True,
    )
    assert len(traces) == 1


def test_params_refuse_a_wrong_name_or_shape():
    with pytest.raises(TypeError, match="Did you mean 'speed'"):
        Drift().params.replace(sped=1)
    with pytest.raises(ValueError, match=r"params.speed must have shape \(\)"):
        Drift().params.replace(speed=[1, 2])


def test_params_first_used_under_jit_do_not_leak_a_tracer():
    env = Fuses(levels=((4, 5),))
    jax.jit(env.reset)(KEY)
    assert env.params.levels.stacked.tolist() == [[4, 5]]


@pytest.mark.parametrize("name", TOYS)
def test_cond_between_reset_and_step_traces_once(name):
    env, traces = jaxenv.Opponents(TOYS[name], "random", seat="any"), []

    @jax.jit
    def reset_or_step(state, ts):
        traces.append(name)
        return jax.lax.cond(
            ts.done.all(), lambda: env.reset(KEY), lambda: env.step(KEY, state, env.sample_action(KEY, ts))
        )

    (state, ts), restarts = env.reset(KEY), 0
    for _ in range(12):
        state, ts = reset_or_step(state, ts)
        restarts += ts.first[0]
    assert restarts
    assert len(traces) == 1


def test_an_environment_is_frozen_and_pickles_without_its_arrays():
    env = Fuses()
    env.reset(KEY)
    with pytest.raises(dataclasses.FrozenInstanceError):
        env.max_steps = 3
    copy = pickle.loads(pickle.dumps(env))
    assert (copy, hash(copy)) == (env, hash(env))
    assert "params" not in vars(copy)


def test_options_outside_a_dataclass_are_refused():
    class Forgetful(Fuses):
        max_steps = 3

    with pytest.raises(TypeError, match="must be decorated"):
        Forgetful()


@pytest.mark.parametrize("max_steps", [0, -1, 2.5, "7", True, 2**31])
def test_a_bad_limit_is_refused(max_steps):
    with pytest.raises(ValueError, match="max_steps must be an integer"):
        Fuses(max_steps=max_steps)


def test_images_are_y_x_and_points_x_y():
    _, ts = Dot().reset(KEY, level=np.array([8, 1], np.int32))
    assert np.argwhere(ts.obs[0, ..., 0]).tolist() == [[1, 8]]


@pytest.mark.parametrize("flag", ["terminated", "truncated"])
def test_a_column_of_flags_is_refused_and_not_broadcast(flag):
    class GivesAColumn(Fuses):
        def transition(self, key, state, action, params):
            return state, jaxenv.Feedback(jnp.zeros(2), **{flag: jnp.zeros((2, 1), bool)})

    with pytest.raises(AssertionError, match=r"must each be a scalar or bool\[player\]"):
        GivesAColumn().reset(KEY)
