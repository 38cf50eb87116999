"""Copies of one game count once in intervals and ratings, and every time in the estimates."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.cli.main import main
from jaxenv.training import evaluate, play_matches, wilson_interval
from jaxenv.training.evaluation.checksums import checksum, leaves_in_play
from jaxenv.training.evaluation.statistics import mean_interval, win_record
from tests.evaluation.games import Prizes
from tests.helpers import KEY
from tests.toys import Fuses


def test_a_deterministic_pairing_is_one_game_in_each_seat_however_often_it_is_played(report, capsys):
    command = ["tournament", "prizes", "--prizes", "[7]", "--players", "low", "high", "also_low", "--games"]
    few, many = report(*command, 1), report(*command, 10)
    assert (many["games"], many["distinct_games"]) == (60, 6)
    best = many["players"][0]
    assert (best["player"], best["wins"], best["distinct_games"]) == ("high", 40, 4)
    assert [(row["games"], row["distinct_games"]) for row in many["matches"]] == [(20, 2)] * 6
    assert [(row["draws"], row["losses"]) for row in many["players"][1:]] == [(20, 20)] * 2
    for figure in ("rating", "interval"):
        assert [row[figure] for row in few["players"]] == [row[figure] for row in many["players"]]
    assert main([*command, "10"]) == 0
    assert "100.0% ( 34% to 100%)  20-0-0          2\n" in capsys.readouterr().out


def test_games_differ_by_their_levels_contents_and_their_moves_and_not_only_by_their_results():
    env = Prizes(prizes=(7, 8, 7))
    results = play_matches(env, ["low", "high", "random"], [(0, 1), (2, 2)], 999, KEY)
    # Each of two levels has 3**4 ways to bid, which give only three outcomes and one length.
    assert results.distinct_games.tolist() == [2, 2 * 3**4]


def test_a_slot_that_waits_for_longer_games_is_still_a_copy():
    # The first wave holds the long level and the second does not, so their slots stay frozen unequally long.
    env = Fuses(levels=((60, 60), *[(1, 1)] * 1099), max_steps=99)
    result = evaluate(env, Prizes().bot("low"))
    assert result.length.tolist() == [60, *[1] * 1099]
    assert result.distinct_games == 2
    assert [row["same_as"] for row in result.rows()] == [0, *[1] * 1099]


def test_an_evaluation_gives_each_team_its_own_count():
    summary = evaluate(Prizes(prizes=(7,)), "high", "low").summary()
    assert (summary["games"], summary["distinct_games"], summary["interval"]) == (
        200,
        2,
        wilson_interval(2, 2),
    )
    assert [(team["games"], team["distinct_games"]) for team in summary["teams"]] == [(100, 1)] * 2


def test_a_game_that_comes_up_more_often_weighs_more_in_the_estimate():
    outcomes, checksums = np.array([1] * 9 + [-1]), np.array([5] * 9 + [6])
    record = win_record(outcomes, checksums)
    assert (record["win_rate"], record["interval"]) == (0.9, wilson_interval(1.8, 2))
    values = np.array([1.0, 2, 6])
    assert mean_interval(values.repeat(50), 3) == pytest.approx((0.0061, 5.9939), abs=1e-4)
    assert mean_interval(np.ones(50), 1) is None


class ChainState(jaxenv.State):
    far: jax.Array
    near: jax.Array
    idle: jax.Array


@dataclass(frozen=True, kw_only=True)
class Chain(Prizes):
    def start(self, key, level, params):
        return ChainState(*jnp.arange(3))

    def transition(self, key, state, action, params):
        return state.replace(near=state.far, idle=state.near), jaxenv.Feedback(state.near)


def test_a_leaf_counts_if_it_can_reach_a_reward_on_any_later_step():
    env = Chain()
    state = jax.eval_shape(env.begin, KEY, 0)
    in_play = jax.tree.unflatten(jax.tree.structure(state), leaves_in_play(env, state, env.params))
    assert (in_play.far, in_play.near, in_play.idle) == (True, True, False)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32])
def test_a_checksum_notices_swaps_signs_and_the_order_of_steps(dtype):
    rows = np.array([[1, 2], [2, 1], [-1, -2], [1, 3]], dtype)
    chained = jax.jit(jax.vmap(lambda first, second: checksum(second, checksum((first, KEY)))))
    first, second = np.indices((4, 4)).reshape(2, -1)
    assert len(set(chained(rows[first], rows[second]).tolist())) == 16
