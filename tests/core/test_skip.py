import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, FrameSkip, SkipToDecision, samplers
from jaxenv.testing import check_env
from tests.helpers import KEY, rollout
from tests.toys import NEVER, TOYS, Fuses


class Turns(Fuses):
    """Player 0 has something to decide on every fifth tick, and player 1 on every third."""

    def needs_action(self, state):
        return state.steps % jnp.array([5, 3]) == 0


ENDLESS = Turns(levels=((NEVER, NEVER),), max_steps=11)


def test_frame_skip_repeats_the_action_and_sums_the_rewards():
    env = FrameSkip(Fuses(levels=((2, NEVER),)), 3)
    state, ts = env.step(KEY, env.reset(KEY)[0], np.array([1, 2]))
    assert (ts.reward.tolist(), ts.terminated.tolist(), ts.info["ticks"]) == ([4, 9], [True, False], 3)
    assert state.total.tolist() == [2, 6]


def test_the_limit_counts_ticks_and_the_length_counts_calls():
    _, ts = rollout(Batch(FrameSkip(ENDLESS, 4), 1), 6)
    assert ts.info["ticks"][:, 0].tolist() == [4, 4, 3] * 2
    assert ts.info["episode_length"][:, 0].tolist() == [1, 2, 3] * 2
    assert ts.truncated[:, 0, 0].tolist() == [0, 0, 1] * 2


@pytest.mark.parametrize(
    ("env", "ticks"),
    [
        (SkipToDecision(ENDLESS), [3, 2, 1, 3, 1, 1]),
        (SkipToDecision(jaxenv.Opponents(ENDLESS, "random")), [5, 5, 1, 5, 5, 1]),
        (SkipToDecision(jaxenv.Opponents(ENDLESS, "random"), max_ticks=4), [4, 1, 4, 1, 1, 4]),
    ],
    ids=["self-play", "one learner", "max_ticks"],
)
def test_skipping_stops_at_a_learners_decision_or_at_the_end(env, ticks):
    assert rollout(Batch(env, 1), 6)[1].info["ticks"][:, 0].tolist() == ticks


def test_each_slot_skips_at_its_own_pace():
    env = SkipToDecision(jaxenv.Opponents(Turns(levels=tuple((n, n) for n in range(1, 10))), "random"))
    _, ts = rollout(Batch(env, 9, sampler=samplers.Fixed()), 1)
    assert ts.info["ticks"][0].tolist() == [1, 2, 3, 4, 5, 5, 5, 5, 5]
    assert ts.first[0, 0].tolist() == [1] * 5 + [0] * 4


def test_the_wrapper_keeps_the_contract():
    check_env(FrameSkip(TOYS["drift"], 4))
    with pytest.raises(ValueError, match="max_ticks"):
        FrameSkip(Fuses(), 0)


def test_a_discount_counts_from_the_first_tick_of_a_step():
    env = FrameSkip(Fuses(levels=((2, NEVER),)), 3, discount=0.5)
    ts = env.step(KEY, env.reset(KEY)[0], np.array([1, 3]))[1]
    assert (ts.reward.tolist(), ts.info["discounted_reward"].tolist()) == ([4, 12], [3, 7])


def test_forced_moves_are_skipped_only_when_asked():
    class Forced(Fuses):
        def has_choice(self, state):
            return jnp.full(2, state.steps % 3 == 0)

    for skip_forced, ticks in [(False, [1, 1, 1]), (True, [3, 3, 1])]:
        env = SkipToDecision(Forced(levels=((NEVER, NEVER),)), skip_forced=skip_forced)
        assert rollout(Batch(env, 1), 3)[1].info["ticks"][:, 0].tolist() == ticks
