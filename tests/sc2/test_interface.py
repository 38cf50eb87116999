"""Selecting, seeing, and calls that are wrong."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.sc2 import Kind, Result
from jaxenv.games.sc2.config.functions import function_table
from tests.helpers import KEY, assert_trees_equal
from tests.sc2.games import Game, small

HALL = 24


def base():
    game = Game("CollectMineralsAndGas").only({0: (36, 30), 1: (38, 30), 2: (36, 24)})
    return game.put([3, 4], Kind.MARINE, 40, [30, 24])


def test_nine_marines_are_offered_what_the_real_game_offers():
    recorded = [0, 1, 2, 3, 4, 5, 7, 12, 13, 274, 331, 332, 333, 334, 451, 452, 453]
    assert Game("DefeatZerglingsAndBanelings").available == recorded
    assert Game("MoveToBeacon").available == [0, 1, 2, 3, 4, 7]


def test_every_function_of_full_play_is_there():
    reavers = [0, 1, 2, 3, 4, 6, 7, 12, 13, 42, 44, 50, 91, 183, 309, 331, 332, 333, 334, 451, 452, 490]
    further = [477, 5, 11, 264, 269, 274, 453, 79, 343, 344, 335, 336, 140, 168, 261]
    assert set(small("BuildMarines").function_ids) == {*reavers, *further}
    assert (len(function_table()), len(function_table(raw=True))) == (573, 564)


@pytest.mark.parametrize(
    ("act", "place", "selected"),
    [
        ("select", (38, 30), [1]),
        ("select", (30, 28), [HALL]),
        ("select", (37, 27), [0, 3]),
        ("toggle", (38, 30), [0, 1, 3]),
        ("toggle", (36, 30), [3]),
        ("select_all_type", (38, 30), [0, 1, 2]),
        ("add_all_type", (40, 24), [0, 3, 4]),
    ],
)
def test_select_point(act, place, selected):
    game = base().select(0, 3)
    assert game.call("select_point", act, game.pixel(*place)).selected == selected


@pytest.mark.parametrize(
    ("act", "corners", "selected"),
    [
        ("select", [(39, 29), (35, 31)], [0, 1]),
        ("add", [(35, 29), (39, 31)], [0, 1, 4]),
        ("select", [(28, 22), (37, 29)], [2]),
        ("select", [(22, 22), (32, 29)], [HALL]),
    ],
)
def test_select_rect(act, corners, selected):
    game = base().select(4)
    assert game.call("select_rect", act, *(game.pixel(*each) for each in corners)).selected == selected


@pytest.mark.parametrize(
    ("call", "selected"),
    [
        (("select_army", "select"), [3, 4]),
        (("select_army", "add"), [0, 1, 3, 4]),
        (("select_idle_worker", "select"), [2]),
        (("select_idle_worker", "add_all"), [0, 1, 2, 3]),
        (("select_unit", "select", 1), [1]),
        (("select_unit", "deselect", 1), [0, 3]),
        (("select_unit", "select_all_type", 1), [0, 1]),
        (("select_unit", "deselect_all_type", 1), [3]),
        (("select_unit", "select", 3), [0, 1, 3]),
    ],
)
def test_the_other_ways_to_select(call, selected):
    assert base().select(0, 1, 3).call(*call).selected == selected


def test_control_groups():
    game = base()
    for slots, act, group in (((0, 1), "set", 1), ((3,), "append", 1), ((1, 2), "set_and_steal", 9)):
        game.select(*slots).call("select_control_group", act, group)
    assert game.obs["control_groups"][[0, 1, 9]].tolist() == [[0, 0], [45, 2], [45, 2]]
    assert [game.call("select_control_group", "recall", group).selected for group in (1, 9)] == [
        [0, 3],
        [1, 2],
    ]


@pytest.mark.parametrize(("screen", "marine", "beacon"), [(16, 1, 9), (32, 1, 21), (64, 4, 80), (84, 9, 137)])
def test_units_fill_the_pixels_of_the_real_game(screen, marine, beacon):
    game = Game("MoveToBeacon", screen=screen, screen_layers="player_relative", minimap_layers=(), tables=())
    image = game.only({0: (25.3, 30.1), 1: (36.2, 27.7)}).obs["feature_screen"]
    assert np.bincount(image.ravel())[[1, 3]].tolist() == [marine, beacon]


def test_on_a_wide_screen_images_are_y_x_and_points_x_y():
    game = Game("MoveToBeacon", screen=(48, 30), minimap=(32, 40)).only({0: (40.25, 29.25), 1: (25, 22)})
    assert game.obs["feature_screen"].shape == (27, 30, 48)
    assert np.argwhere(game.layer("player_relative") == 1).mean(axis=0).tolist() == [6.5, 38.5]
    assert [game.column(axis, "feature_units")[0] for axis in "xy"] == [38, 6]
    assert np.argwhere(game.minimap("player_relative") == 1).tolist() == [[17, 20]]
    game.call("select_point", "select", [38, 6]).call("Move_screen", "now", [44, 2])
    assert game.wait(40).place(0) == pytest.approx([43.25, 31.25], abs=0.011)


def test_layers_show_each_units_traits():
    game = Game("DefeatRoaches").only({0: (30, 30), 1: (30, 30), 16: (40, 24)}).edit(16, health=58)
    names = ("player_id", "player_relative", "unit_type", "selected", "unit_hit_points")
    names += ("unit_hit_points_ratio", "unit_density", "unit_density_aa")
    (x, y), (enemy_x, enemy_y) = game.pixel(30, 30), game.pixel(40, 24)
    assert [game.layer(name)[y, x] for name in names] == [1, 1, 48, 1, 45, 255, 2, 32]
    assert [game.layer(name)[enemy_y, enemy_x] for name in names] == [2, 4, 110, 0, 58, 102, 1, 16]


def test_fog_hides_a_zergling_and_the_camera_moves():
    game = Game("FindAndDefeatZerglings").only({0: (32, 28), 3: (42, 28), 4: (24.5, 28)}).wait(1)
    assert game.column("unit_type")[[0, 3, 4]].tolist() == [48, 0, 105]
    assert game.minimap("visibility_map")[35, [24, 42]].tolist() == [2, 0]
    game.order("Move", 35, 28).wait(30)
    assert game.column("unit_type")[[0, 3, 4]].tolist() == [48, 105, 0]
    assert game.minimap("visibility_map")[35, [24, 42]].tolist() == [1, 2]
    assert game.call("move_camera", [50, 30]).state.camera.tolist() == [50.5, 33.5]
    assert game.column("unit_type", "feature_units")[[0, 3]].tolist() == [0, 105]
    assert Game("MoveToBeacon").call("move_camera", [50, 30]).state.camera.tolist() == [33, 25]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("Move_screen", "now", [32, 0]), r"out of range for 331/Move_screen: screen has sizes \[32, 32\]"),
        (("Move_screen", "now", [0, -1]), "out of range"),
        (("Move_screen", "now"), r"Wrong number of arguments .* takes \(queued, screen\)"),
        (("Move_screen", "now", [1]), "Wrong number of values"),
        (("Move_screen", "later", [1, 1]), "one of now, queued"),
        (("Move_screen", 0, [1, np.nan]), "must be numbers"),
        (("Move_scren", 0, [1, 1]), "Did you mean 'Move_screen'"),
        ((573,), "ids run from 0 to 572"),
        (("Effect_Blink_screen", 0, [1, 1]), "not among this environment's functions"),
    ],
)
def test_a_malformed_call_raises_on_the_host(call, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("sc2").call(*call)


def test_a_bad_call_under_jit_is_a_flagged_no_op():
    env = jaxenv.make("sc2")
    state, ts = env.reset(KEY)
    with pytest.raises(ValueError, match="331/Move_screen is currently not available"):
        env.call("Move_screen", "now", [3, 3], mask=ts.action_mask)
    step, move = jax.jit(env.step), env.call(" move_SCREEN", "now", [3, 3])
    ready, ts = step(KEY, state, env.call("select_army", "select", mask=ts.action_mask))
    off_screen = move.copy()
    off_screen[0, env.argument_columns["screen"]] = (3, 32)
    for start, action in ((state, move), (ready, off_screen)):
        after, ts = step(KEY, start, action)
        assert ts.info["invalid_action"].all()
        assert_trees_equal(after, step(KEY, start, env.call("no_op"))[0])
    _, ts = step(KEY, ready, move)
    assert (ts.info["invalid_action"].any(), ts.info["action_result"]) == (False, Result.SUCCESS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map": "Simple64"}, "Unknown map 'Simple64'"),
        ({"screen": (1, 2, 3)}, "a side, or a width and a height"),
        ({"screen": 100_000}, "screen"),
        ({"screen_layers": ["player_relativ"]}, "Did you mean 'player_relative'"),
        ({"screen_layers": (), "tables": ()}, "nothing to observe"),
        ({"functions": ["Move_screen"]}, "must begin with no_op"),
        ({"map": "DefeatRoaches", "max_units": 8}, "max_units"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("sc2", **options)
