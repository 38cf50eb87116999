"""Two players, each with its own selection, camera, fog and reward."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy import stats

import jaxenv
from jaxenv import training, viewer
from jaxenv.games.sc2 import Kind, Result, Score, Wave
from jaxenv.testing import check_device, check_env
from tests.helpers import KEY, assert_trees_equal
from tests.sc2.scenarios import Episode, group

pytestmark = pytest.mark.slow

ENEMY = 6  # the first row of the other player's units, in either's view
NO_POINTS = {"win": 0, "defeat": 0}


def battle(first, second, **settings):
    """Each army is a list of the arguments of `group`."""
    units = [group(*each) for each in first] + [group(*each, player=2) for each in second]
    return Episode(*units, *settings.pop("neutral", ()), players=2, **settings)


@partial(jax.jit, static_argnums=0)
def bots_action(env, memory, state, seat):
    return env.bot("scripted").act(None, memory, KEY, jaxenv.StateView(state=state, player=seat, params=None))


def test_each_player_is_shown_its_own_units_first_and_both_know_a_unit_by_one_tag():
    game = battle([("zergling", 5, 5, 3)], [("marine", 30, 20), ("roach", 32, 20)])
    assert [game.column("unit_type", player) for player in (0, 1)] == [
        [105] * 3 + [48, 110],
        [48, 110] + [105] * 3,
    ]
    assert [game.column("alliance", player) for player in (0, 1)] == [[1, 1, 1, 4, 4], [1, 1, 4, 4, 4]]
    assert [game.column("owner", player) for player in (0, 1)] == [[1, 1, 1, 2, 2], [2, 2, 1, 1, 1]]
    assert (game.column("x")[3:], game.column("y")[3:]) == ([42, 44], [24, 24])  # the board is in the middle
    assert game.column("tag", 1) == np.roll(game.column("tag", 0), 2).tolist()
    assert [game.entry(name) for name in ("player_id", "army_count", "food_army")] == [[1, 2], [3, 2], [2, 3]]


def test_both_act_on_one_step_and_neither_commands_or_sees_the_others_orders():
    game = battle([("marine", 5.5, 5.5)], [("marine", 30.5, 20.5)])
    first = game.env.call("Move_pt", "now", [ENEMY], (5, 50))
    game.step(game.env.call("Move_pt", "now", [0, ENEMY], game.cell(25.5, 20.5), player=1, others=first))
    assert game.ts.info["action_result"].tolist() == [Result.NOT_SUPPORTED, Result.SUCCESS]
    assert [game.column("order_length", player) for player in (0, 1)] == [[0, 0], [1, 0]]
    np.testing.assert_allclose(game.wait(5).places(Kind.MARINE), [[5.5, 5.5], [25.5, 20.5]], atol=0.02)


def test_each_has_its_own_selection_control_groups_and_camera():
    game = battle([("marine", 12, 12, 2)], [("roach", 22, 12, 3)], action_space="features")

    def selected():
        return [table[table[:, 0] != 0, :2].tolist() for table in game.ts.obs["selected_units"]]

    game.call("select_army", "select", player=1).call("select_control_group", "set", 4, player=1)
    assert selected() == [[], [[110, 1]] * 3]
    assert game.ts.obs["control_groups"][:, 4].tolist() == [[0, 0], [110, 3]]
    attack = game.env.function_ids.index(12)
    assert game.ts.action_mask[:, attack].tolist() == [False, True]
    assert game.call("Attack_screen", "now", (1, 1)).ts.info["invalid_action"].tolist() == [True, False]

    rows, columns = np.nonzero(game.layer("player_relative")[0] == 4)
    game.call("select_point", "select", (columns[0], rows[0]))
    assert selected() == [[[110, 4]], [[110, 1]] * 3]
    before = game.layer("player_relative")
    after = game.call("move_camera", game.cell(39, 23), player=1).layer("player_relative")
    assert (before[0] == after[0]).all()
    assert (before[1].any(), after[1].any()) == (True, False)
    game.call("select_army", "select").call("Attack_minimap", "now", game.cell(22, 12)).until(
        lambda: not game.rows(Kind.MARINE)
    )
    assert selected() == [[], [[110, 1]] * 3]


def test_a_locked_camera_stays():
    game = battle([("marine", 5, 12)], [("roach", 30, 12)], action_space="features", free_camera=False)
    game.call("move_camera", (20, 50), player=1)
    assert (game.state.camera.tolist(), game.state.rival.camera.tolist()) == ([5, 12], [30, 12])


def test_each_has_its_own_fog_in_which_no_target_can_be_named_or_followed():
    # A roach sees 9 far, and a zergling 8 but is faster.
    game = battle([("zergling", 20.5, 12.5)], [("roach", 12, 12.5)], fog=True)
    assert [game.column("alliance", player) for player in (0, 1)] == [[1], [1, 4]]
    blind = game.env.call("Attack_unit", "now", [0], [ENEMY])
    game.step(game.env.call("Attack_unit", "now", [0], [ENEMY], player=1, others=blind))
    assert game.ts.info["action_result"].tolist() == [Result.ERROR, Result.SUCCESS]
    game.order("Move_pt", [0], 39.5, 12.5).until(lambda: game.column("alliance", 1) == [1])
    vanished_at = game.places(Kind.ZERGLING)[0]
    assert vanished_at[0] < 33
    np.testing.assert_allclose(game.wait(20).places(Kind.ROACH)[0], vanished_at, atol=0.02)
    assert (game.state.explored[12, 4], game.state.rival.explored[12, 4]) == (False, True)


@pytest.mark.parametrize("kind", ["marine", "scv", "zergling", "baneling", "roach"])
@pytest.mark.parametrize("winner", [0, 1])
def test_any_fighter_wins_in_either_seat_and_each_player_gets_its_own_reward(kind, winner):
    armies = [[(kind, 10, 10, 2), (kind, 30, 20)], [("scv", 13, 10)]]
    scores = [Score(kill=10, win=100, damage_dealt=1), Score(loss={"scv": -3}, defeat=-50)]
    order = -1 if winner else 1
    game = battle(*armies[::order], score=scores[::order]).to_the_end()
    assert game.ts.terminated.all()
    assert game.ts.info["outcome"][::order].tolist() == [1, -1]
    assert game.returns[::order].tolist() == [10 + 100 + 45, -53]
    assert game.entry("killed_value_units")[winner] == 50


def test_a_blast_hurts_only_the_other_side_by_its_type_and_sets_off_the_banelings_that_it_kills():
    ours = [("baneling", 10, 10), ("marine", 9.2, 10)]
    theirs = [("roach", 11.1, 10), ("zergling", 11, 11.5)]
    game = battle(ours, theirs, score=Score(**NO_POINTS)).wait(1)
    assert not game.rows(Kind.ZERGLING)
    # The marine shoots the roach once, and the roach's first shot is at the baneling.
    assert game.units.health[[1, ENEMY]] == pytest.approx([45, 145 - 19 - 5], abs=0.2)

    ours = [("baneling", 10, 10), ("baneling", 10, 10.8), ("marine", 13.9, 10.4)]
    theirs = [("zergling", 10.9, 10.4), ("baneling", 12, 10.4), ("roach", 38, 22)]
    game = battle(ours, theirs).wait(1)
    assert not game.rows(Kind.BANELING)
    assert game.units.health[2] == 45 - 35


def test_armies_that_die_together_draw():
    game = battle([("baneling", 10, 10)], [("zergling", 12, 10)]).to_the_end()
    assert (game.ts.terminated.all(), game.ts.info["outcome"].tolist()) == (True, [0, 0])


@pytest.mark.parametrize(("score_decides", "outcome"), [(False, [0, 0]), (True, [-1, 1])])
def test_a_pickup_scores_for_whoever_reached_it_and_the_score_may_decide_at_the_timer(score_decides, outcome):
    game = battle(
        [("marine", 2, 2)],
        [("marine", 30, 20)],
        neutral=[group("shard", 31, 20)],
        waves=[Wave([group("beacon", 30, 21), group("shard", 3, 2)])],
        score=Score(collect=10),
        seconds=3,
        score_decides=score_decides,
    ).to_the_end()
    assert game.ts.info["outcome"].tolist() == outcome
    assert game.returns.tolist() == [10 + outcome[0], 20 + outcome[1]]
    assert (game.state.steps, game.ts.terminated.all(), game.ts.truncated.all()) == (
        6,
        score_decides,
        not score_decides,
    )


@pytest.mark.usefixtures("optimised")
def test_neither_seat_of_the_symmetric_battle_wins_significantly_more_of_2000_random_games():
    env = jaxenv.make("sc2", map="MirrorMatch", screen_layers=(), max_orders=2)
    batch = jaxenv.Batch(env, 250, auto_reset=False)

    def step(carry, key):
        state, ts = carry
        state, ts = batch.step(state, batch.sample_action(key, ts))
        return (state, ts), (ts.info["outcome"] == 1).sum(axis=1)

    @jax.jit
    def wins(key):
        keys = jax.random.split(key, 1 + env.max_steps)
        return jax.lax.scan(step, batch.reset(keys[0]), keys[1:])[1].sum(axis=0)

    first, second = sum(np.asarray(wins(key)) for key in jax.random.split(KEY, 8))
    assert 1950 < first + second <= 2000
    assert stats.binomtest(first, first + second).pvalue > 0.01, (first, second)


@pytest.mark.parametrize("seat", [0, 1])
def test_the_bot_finds_its_enemy_in_the_fog_from_either_seat_and_brings_its_reinforcements(seat):
    armies = [[("zergling", 3, 12)], [("marine", 36, 3), ("marine", 36, 4)]]
    help_arrives = Wave([group("roach", 3, 20, 2, player=seat + 1)], after=1)
    game = battle(*armies[:: -1 if seat else 1], waves=[help_arrives], fog=True, action_space="features")
    memory = np.int32(0)
    while not game.ts.done.all():
        own, memory = bots_action(game.env, memory, game.state, seat)
        game.step(np.outer(np.arange(2) == seat, own))
        assert not game.ts.info["invalid_action"].any()
        if game.state.steps == 6:
            assert game.column("is_selected", seat) == [1, 1, 1]
    assert game.ts.info["outcome"][seat] == 1


@pytest.mark.long
@pytest.mark.parametrize("name", ["MirrorMatch", "MarinesVsRoaches", "MarinesVsSwarm"])
def test_the_bot_beats_random_play_with_either_army(name):
    env = jaxenv.make("sc2", map=name, screen_layers=())
    outcome = np.asarray(
        training.play_matches(
            env, [env.bot("random"), env.bot("scripted")], [(1, 0), (0, 1)], 50, KEY
        ).outcome
    )
    assert np.mean(outcome[0] == 1) > 0.7
    assert np.mean(outcome[1] == -1) > 0.7


def test_a_replay_opens_without_its_scenarios_file(tmp_path):
    units = '{type = "roach", count = 2, at = [3, 5]}, {type = "marine", player = 2, at = [15, 5]}'
    (path := tmp_path / "duel.toml").write_text(f"players = 2\nunits = [{units}]")
    env = jaxenv.make("sc2", map=path, action_space="raw", screen_layers=(), max_orders=1)
    recorded = viewer.record(env, ["scripted", "scripted"])
    recorded.save(tmp_path / "duel.replay")
    path.unlink()
    *_, last = viewer.load_replay(tmp_path / "duel.replay").moments()
    assert last.outcome.tolist() == [1, -1]
    assert_trees_equal(last.state, list(recorded.moments())[-1].state)
    assert (last.state.picture() == (70, 130, 255)).all(axis=-1).any()


@pytest.mark.long
def test_the_contract_holds_and_both_code_paths_play_alike():
    env = jaxenv.make("sc2", map="MarinesVsSwarm", screen=8, max_orders=2, step_mul=64)
    check_env(env, max_steps=3)
    assert check_device(env, num_envs=3).episodes_ended >= 3
