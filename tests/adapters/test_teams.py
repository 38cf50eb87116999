from dataclasses import dataclass

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.adapters.teams import TeamEnv, Teams
from tests.helpers import KEY, assert_trees_equal
from tests.toys import NEVER, Drift, Fuses


@dataclass(frozen=True, kw_only=True)
class Sides(Fuses):
    """Teams that are neither in order nor of one size."""

    levels: tuple = ((2, 1, NEVER, 2, 3),)
    max_steps: int = 4
    teams = (7, 3, 7, 3, 7)


def test_the_view_keeps_each_members_own_figures_and_has_three_kinds_of_done():
    teams = Teams(Sides())
    assert teams.players.tolist() == [[1, 3, -1], [0, 2, 4]]
    state, step = teams.reset(KEY)
    assert step.obs["fuse"].tolist() == [[1, 2, 0], [2, NEVER, 3]]
    assert step.obs["luck"].shape == (2,)
    steps = []
    for _ in range(4):
        state, step = jax.jit(teams.step)(KEY, state, np.array([[0, 1, 99], [2, 3, 0]]))
        steps.append(step)
    assert steps[0].reward.tolist() == [[1, 2, 0], [3, 4, 1]]
    assert steps[0].done.tolist() == [[True, False, True], [False, False, False]]
    assert [each.team_done.tolist() for each in steps] == [
        [False, False],
        [True, False],
        [True, False],
        [True, True],
    ]
    assert [bool(each.episode_done) for each in steps] == [False, False, False, True]
    assert np.argwhere(steps[3].truncated).tolist() == [[1, 1]]
    assert not steps[0].info["invalid_action"].any()


@pytest.mark.parametrize("env", [Sides(), Drift()], ids=["uneven", "in_order"])
def test_the_view_groups_a_batch(env):
    teams, batch = Teams(env), jaxenv.Batch(env, 2)
    state, ts = batch.reset(KEY)
    action = teams.sample_action(KEY, teams.group(ts))
    assert_trees_equal(teams.ungroup(teams.by_team(teams.ungroup(action))), teams.ungroup(action))
    state, ts = batch.step(state, teams.ungroup(action))
    step = teams.group(ts)
    assert (step.team_done.shape, step.episode_done.shape) == ((len(teams.players), 2), (2,))
    assert (step.info["episode_return"][-1, 0] == ts.reward[teams.players[-1, 0]]).all()
    assert step.info["episode_length"].tolist() == [1, 1]


def test_an_action_by_player_is_refused():
    with pytest.raises(ValueError, match=r"must begin with the axes \(2, 3\), which are \[team, member\]"):
        Teams(Sides()).ungroup(np.zeros(5, int))


def test_host_results_keep_their_shape_after_deaths():
    env = TeamEnv(Sides())
    env.reset(seed=0)
    results = [env.step({0: {0: 3}, 1: {2: 1}}) for _ in range(4)]
    assert len({jax.tree.structure(each) for each in results}) == 1
    assert results[0].reward == {0: {0: 4, 1: 1}, 1: {0: 1, 1: 1, 2: 2}}
    assert [each.terminated[0][0] for each in results] == [True, False, False, False]
    assert results[1].alive == {0: {0: False, 1: False}, 1: {0: False, 1: True, 2: True}}
    assert results[1].team_done == {0: True, 1: False}
    assert results[1].team_stats[1] == {"alive": 2, "reward": 4, "episode_return": 8}
    assert (results[3].episode_done, results[3].truncated[1][1], results[3].terminated[1][1]) == (
        True,
        True,
        False,
    )
    with pytest.raises(RuntimeError, match="Call reset"):
        env.step({})


def test_scripted_seats_are_left_out_and_the_others_keep_their_numbers():
    env = TeamEnv(jaxenv.Opponents(Sides(), "random", lineups=[[0, 0, -1, 0, -1]]))
    assert env.reset(seed=0).alive == {1: {1: True, 2: True}}
    with pytest.raises(ValueError, match=r"there is no team 0 to play; the teams are \[1\]"):
        env.step({0: {0: 1}})


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ([1, 2], "expected a dict by team"),
        ({0: {"stat": {}}}, r"team 0: there is no member 'stat' to play; the members are \[0\]"),
        ({1: {0: {"push": [0, np.inf]}}}, r"team 1, member 0: push\[1\] is inf, but must be a finite number"),
        ({1: {0: {"gears": [1]}}}, r"team 1, member 0: gears must have shape \(2,\)"),
    ],
)
def test_bad_host_actions_in_any_game(actions, message):
    env = TeamEnv(Drift())
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
