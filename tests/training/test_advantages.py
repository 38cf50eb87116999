import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxenv.training.algorithms.advantages import Outcomes, advantages
from jaxenv.training.algorithms.level_replay import EpisodeScores, score_levels

estimate = jax.jit(advantages, static_argnums=4)


def outcomes(value, reward, ends, final_value=0.0, ticks=1, team=None):
    """`ends` has a string for each step, with a letter for each row: Dies, Times out, Idle, or a dot."""
    ends = np.array([list(step) for step in ends])
    return Outcomes(
        active=ends != "I",
        value=np.float32(value).reshape(ends.shape),
        reward=np.float32(reward).reshape(ends.shape),
        ticks=np.broadcast_to(np.int32(ticks).reshape(-1, 1), ends.shape),
        terminated=ends == "D",
        truncated=ends == "T",
        slot_ended=np.broadcast_to((ends != ".").all(axis=1, keepdims=True), ends.shape),
        final_value=np.full(ends.shape, final_value, np.float32),
        team=np.broadcast_to(np.int32(team or range(ends.shape[1])), ends.shape),
    )


# With a discount and a lambda of a half, values of 1, 2 and 4, rewards of 1, and 8 after the rollout.
@pytest.mark.parametrize(
    ("ends", "ticks", "by_hand"),
    [
        ("...", 1, [1 + 1.25 / 4, 1 + 1 / 4, 1]),
        (".D.", 1, [1 - 1 / 4, -1, 1]),
        (".T.", 1, [1 + 9 / 4, 1 + 20 / 2 - 2, 1]),
        ("..T", 1, [1 + 2.75 / 4, 1 + 7 / 4, 1 + 20 / 2 - 4]),
        ("..D", [1, 2, 5], [1 - 0.375 / 4, 0 - 3 / 8, -3]),
    ],
    ids=["running", "terminated", "truncated", "truncated last", "skipped ticks"],
)
def test_episodes_worked_out_by_hand(ends, ticks, by_hand):
    played = outcomes([1, 2, 4], [1, 1, 1], ends, final_value=20, ticks=ticks)
    np.testing.assert_allclose(estimate(played, np.float32([8]), 0.5, 0.5, False)[:, 0], by_hand)


def test_a_dead_players_return_can_run_on_with_its_team():
    rewards = [[1, 1, 1, 1], [0, 2, 6, 100], [0, 8, 0, 100]]
    played = outcomes(np.zeros(12), rewards, ["D...", "I.D.", "IDID"], team=[0, 0, 0, 1])
    alone, together = (estimate(played, np.zeros(4, np.float32), 0.5, 1.0, flag) for flag in (False, True))
    assert alone.tolist() == [[1, 4, 4, 76], [0, 6, 6, 150], [0, 8, 0, 100]]
    assert together.tolist() == [[1 + (6 + 10) / 4, 4, 6, 76], [0, 6, 10, 150], [0, 8, 0, 100]]


def plain_loop(played, last_value, discount, gae_lambda):
    """The definition: a discounted sum of one-step errors, to the end of the episode or the rollout."""
    steps, rows = played.active.shape
    values, result = np.vstack([played.value, last_value]), np.zeros((steps, rows))
    for start, row in zip(*np.nonzero(played.active), strict=True):
        weight = 1.0
        for step in range(start, steps):
            shrink = discount ** played.ticks[step, row]
            after = played.final_value[step, row] if played.slot_ended[step, row] else values[step + 1, row]
            after = 0 if played.terminated[step, row] else after
            result[start, row] += weight * (played.reward[step, row] + shrink * after - values[step, row])
            if played.terminated[step, row] or played.truncated[step, row]:
                break
            weight *= shrink * gae_lambda
    return result


@given(st.integers(0, 2**32 - 1))
def test_random_episodes_agree_with_a_plain_loop(seed):
    rng, ends, out = np.random.default_rng(seed), [], np.zeros(3, bool)
    for _ in range(20):
        step = np.where(out, "I", rng.choice(list(".DT"), 3, p=[0.7, 0.2, 0.1]))
        out = (step != ".") & (step == ".").any()
        ends.append(step)
    played = outcomes(rng.normal(size=60), rng.normal(size=60), ends, rng.normal(), rng.integers(1, 9, 20))
    last = rng.normal(size=3).astype(np.float32)
    expected = plain_loop(played, last, 0.9, 0.8)
    np.testing.assert_allclose(estimate(played, last, 0.9, 0.8, False), expected, atol=1e-5)


def test_a_level_is_scored_by_its_own_episodes_across_rollouts():
    advantage = np.float32([1, -3, 10, 20]).reshape(4, 1, 1)
    ended, level = np.array([[False], [True], [False], [False]]), np.int32([[2], [2], [0], [0]])
    earlier = EpisodeScores(np.float32([5]), np.float32([1]))
    scores, rest = score_levels(np.float32([7, 7, 7]), earlier, advantage, advantage != 0, ended, level)
    assert scores.tolist() == [7, 7, (5 + 1 + 3) / 3]
    assert (rest.total, rest.steps) == (30, 2)
