from functools import partial

import gymnax
import jax
import numpy as np
import pytest
from gymnax.wrappers import FlattenObservationWrapper

import jaxenv
from jaxenv import training
from jaxenv.adapters.gymnax import FromGymnax
from jaxenv.core import registry
from jaxenv.testing import check_env
from tests.helpers import KEY, rollout

pytestmark = pytest.mark.filterwarnings("error")

OFFLINE = [
    name for name in gymnax.registered_envs if not name.startswith("MNIST")
]  # which downloads its data


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "Catch-bsuite"])
def test_it_keeps_the_contract(name):
    check_env(FromGymnax(name), max_steps=4)


@pytest.mark.parametrize("name", OFFLINE)
def test_every_gymnax_environment_fits_in_a_batch(name):
    batch = jaxenv.Batch(FromGymnax(name), 3)
    first = jax.eval_shape(batch.reset, KEY)
    assert jax.eval_shape(lambda state, ts: batch.step(state, batch.sample_action(KEY, ts)), *first) == first


@pytest.mark.parametrize("wrap", [lambda env: env, FlattenObservationWrapper], ids=["bare", "wrapped"])
def test_it_plays_as_gymnax_does_up_to_the_real_final_observation(wrap):
    source, params = gymnax.make("CartPole-v1")
    source, params = wrap(source), params.replace(force_mag=20.0)
    env = FromGymnax(source, params)
    state, ts = env.reset(KEY)
    theirs = state.inner
    while not ts.done.all():
        state, ts = env.step(KEY, state, np.array([1]))
        _, theirs, reward, terminated, _, info = source.step(KEY, theirs, 1, params)
        np.testing.assert_allclose(ts.obs[0], info["final_observation"], rtol=1e-5)
        assert (ts.reward[0], ts.terminated[0]) == (reward, terminated)
    assert terminated


def test_the_step_limit_is_gymnaxs_unless_given_and_may_exceed_it():
    assert FromGymnax("Pendulum-v1").max_steps == 200
    history = rollout(jaxenv.Batch(FromGymnax("Pendulum-v1", max_steps=203), 1), 210)[1]
    assert np.flatnonzero(history.truncated).tolist() == [202]
    assert not history.terminated.any()
    with pytest.raises(ValueError, match="Did you mean 'CartPole-v1'"):
        FromGymnax("cartpole")


@pytest.mark.usefixtures("optimised")
def test_our_ppo_solves_cartpole(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_games", {})
    jaxenv.register("cartpole", partial(FromGymnax, "CartPole-v1"))
    config = training.Config(
        game={"name": "cartpole"},
        network={"width": 64},
        ppo={"total_steps": 500_000, "learning_rate": 3e-3, "reward_scale": 0.02, "epochs": 4},
    )
    training.train(config, tmp_path / "run", progress=False)
    result = training.evaluate(jaxenv.make("cartpole"), training.load_policy(tmp_path / "run"), games=100)
    assert result.episode_return.mean() >= 475  # the environment's own threshold
