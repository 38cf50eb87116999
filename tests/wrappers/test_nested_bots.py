"""microRTS's bots, whose actions have a form of their own, under nested Opponents and skips."""

import jax
import jax.numpy as jnp
import pytest

import jaxenv
from jaxenv import FrameSkip, Opponents
from tests.helpers import KEY, assert_trees_equal

GAME = jaxenv.make("microrts", map="basesWorkers4x4", max_steps=400)


def after_ten_steps(env):
    def play(params):
        def step(_, state):
            return env.advance_or_freeze(KEY, state, jnp.zeros((2, 4, 4, 7), jnp.int32), params)[0]

        return env.unwrap(jax.lax.fori_loop(0, 10, step, env.begin(KEY, 0, params)))

    return jax.jit(play)(env.params)


@pytest.mark.slow
def test_two_bots_play_alike_in_one_opponents_and_in_two_outside_a_skip():
    together = Opponents(GAME, ["worker_rush", "passive"], lineups=[[1, 0]])
    nested = Opponents(Opponents(FrameSkip(GAME, 8), "worker_rush"), "passive", seat=1)
    expected = after_ten_steps(FrameSkip(together, 8))
    assert expected.next_age > GAME.params.levels.get(0).age.max() + 1  # the rush has made a worker
    assert_trees_equal(after_ten_steps(nested), expected)
