"""Scenarios for one player: starts, waves, scores and endings."""

import numpy as np
import pytest

import jaxenv
from jaxenv import training
from jaxenv.games.sc2 import Kind, Scenario, Score, UnitGroup, Wave
from jaxenv.testing import check_env
from tests.sc2.scenarios import Episode, group

pytestmark = pytest.mark.slow

ENEMIES = 6  # their first row


def test_groups_stand_in_mirrored_columns_or_anywhere_in_their_rectangle():
    shards = UnitGroup("shard", 3, within=((20, 20), (18, 23)))
    units = group("marine", 5, 10, 5), group("roach", 35, 10, 5, player=2), shards
    game = Episode(*units)
    assert game.places(Kind.MARINE).tolist() == [[5.5, 9], [5.5, 10], [5.5, 11], [4.5, 9.5], [4.5, 10.5]]
    assert game.places(Kind.ROACH).tolist() == [[40 - x, y] for x, y in game.places(Kind.MARINE)]
    scattered = np.array([Episode(*units, seed=seed).places(Kind.SHARD) for seed in range(8)]).reshape(-1, 2)
    assert ((scattered >= (18, 20)) & (scattered <= (20, 23))).all()
    assert len(np.unique(scattered, axis=0)) == 24


def test_the_board_and_the_timer_are_the_levels_own():
    game = Episode(group("zergling", 5, 5), board=(9, 7), seconds=4).order("Move_pt", [0], 30.5, 20.5)
    game.to_the_end()
    np.testing.assert_allclose(game.places(Kind.ZERGLING), [[9, 7]], atol=0.02)
    assert (game.state.steps, game.ts.truncated[0], game.ts.info["outcome"][0]) == (8, True, 0)
    assert game.layer("visibility_map")[0].astype(bool).sum() in range(9 * 7, 10 * 8 + 1)


def test_a_timed_wave_repeats_on_the_second_and_what_finds_no_row_overflows():
    game = Episode(
        group("marine", 2, 2), waves=[Wave([group("roach", 38, 22, 4, player=2)], after=2, repeat=True)]
    )
    assert [len(game.wait(1).rows(Kind.ROACH)) for _ in range(8)] == [0, 0, 0, 4, 4, 4, 4, 6]
    assert game.overflow == 2


def test_waves_wait_for_a_cleared_board_and_the_last_one_wins_the_game():
    def zerglings(count):
        return group("zergling", 18, 10, count, player=2, attack=(5, 10))

    score = Score(kill={"zergling": 10}, clear=100, win=1000)
    waves = [Wave([zerglings(2), group("marine", 5, 12)])]
    game = Episode(group("marine", 5, 10, 5), zerglings(1), waves=waves, score=score)
    game.until(lambda: game.returns[0] > 0)
    assert (game.returns[0], len(game.rows(Kind.ZERGLING)), len(game.rows(Kind.MARINE))) == (110, 2, 6)
    game.to_the_end()
    assert (game.returns[0], game.ts.terminated[0], game.ts.info["outcome"][0]) == (1230, True, 1)


def test_enemies_raze_a_building_and_the_player_loses_with_the_last_that_it_has():
    attackers = group("roach", 15, 10, 2, player=2, attack=(5, 10)), group("baneling", 9, 10, player=2)
    score = Score(loss={"supply_depot": -7}, damage_taken=-1, defeat=-1000)
    game = Episode(group("supply_depot", 5, 10), *attackers, score=score)
    game.until(lambda: not game.rows(Kind.BANELING))
    assert game.returns[0] == -80
    game.to_the_end()
    assert (game.returns[0], game.ts.terminated[0], game.ts.info["outcome"][0]) == (-1407, True, -1)


def test_pickups_score_by_type_and_clearing_them_need_not_end_the_game():
    units = group("roach", 2, 10), group("shard", 6, 10), group("beacon", 10, 10)
    score = Score(collect={"shard": 2, "beacon": 5}, win=100)
    assert Episode(*units, score=score).order("Move_pt", [0], 12.5, 10.5).to_the_end().returns == 107
    game = Episode(*units, score=score, ends_when_cleared=False).order("Move_pt", [0], 12.5, 10.5).wait(12)
    assert (game.returns[0], game.ts.done[0]) == (7, False)


def test_a_base_mines_and_trains_for_its_score_and_sees_through_the_fog():
    base = (
        group("command_center", 10.5, 10.5),
        group("mineral_field", 4, 10.5, amount=15),
        group("scv", 6, 10),
    )
    spies = group("scv", 20.5, 10.5, player=2), group("scv", 23, 10.5, player=2)
    game = Episode(*base, *spies, minerals=50, fog=True, score=Score(minerals=1, make={"scv": 100}))
    assert (game.column("alliance"), game.entry("food_cap"), game.entry("idle_worker_count")) == (
        [1, 4, 1, 3],
        [15],
        [1],
    )
    game.call("Harvest_Gather_unit", "now", [0], game.rows(Kind.MINERAL_FIELD))
    game.call("Train_SCV_quick", "now", game.rows(Kind.COMMAND_CENTER)).wait(60)
    assert (game.returns[0], game.entry("food_workers"), game.entry("spent_minerals")) == (115, [2], [50])
    assert not game.rows(Kind.MINERAL_FIELD)


def test_no_order_moves_an_enemy():
    game = Episode(group("marine", 2, 2), group("marine", 30, 20, player=2))
    game.order("Move_pt", [0, ENEMIES], 5.5, 2.5).wait(4)
    np.testing.assert_allclose(game.places(Kind.MARINE), [[5.5, 2.5], [30, 20]], atol=0.02)


def hunt(shards, **settings):
    units = [group("marine", 2, 2), UnitGroup("shard", shards, within=((6, 6), settings["board"]))]
    return Scenario(units=units, score=Score(collect=1, win=0), **settings)


HUNTS = [hunt(2, board=(10, 10), seconds=20), hunt(3, board=(40, 20), seconds=120, fog=True)]


def test_the_slots_of_a_batch_play_their_own_scenarios_and_the_bot_searches_the_fog():
    env = jaxenv.make("sc2", map=HUNTS, screen=24, screen_layers=(), max_orders=1)
    games = training.evaluate(env, "scripted", games=8)
    assert sorted(games.level.tolist()) == [0] * 4 + [1] * 4
    assert (games.episode_return == 2 + games.level).all()
    assert (games.length < np.array([40, 240])[games.level]).all()


@pytest.mark.long
def test_the_contract_holds():
    check_env(jaxenv.make("sc2", map=HUNTS, screen=8, max_orders=1), max_steps=3)


@pytest.mark.long
def test_a_run_holds_out_scenario_files_and_plays_another_once_they_are_gone(tmp_path):
    (folder := tmp_path / "maps").mkdir()
    for count in (1, 2, 3):
        units = f'{{type = "marine", at = [2, 2]}}, {{type = "shard", count = {count}, at = [5, 5]}}'
        (folder / f"{count}.toml").write_text(f"seconds = 3\nunits = [{units}]")
    game = {"game.map": str(folder), "game.screen": 8, "game.tables": ["raw_units"]}
    small = {"ppo.num_envs": 8, "ppo.total_steps": 256, "run.gif": False}
    config = training.load_config("sc2", {**game, **small, "levels.replay": True, "levels.held_out": 0.3})
    training.train(config, tmp_path / "run")
    choice = training.choose_levels(tmp_path / "run")
    assert (choice.levels, len(choice.ids)) == ("unseen", 1)
    env = jaxenv.make(
        "sc2", map=hunt(3, board=(10, 10), seconds=2), screen=8, functions=config.game.functions
    )
    folder.rename(tmp_path / "elsewhere")
    policy = training.load_policy(tmp_path / "run", env)
    assert len(training.evaluate(env, policy, games=2).length) == 2
