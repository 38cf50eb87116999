"""Walking, orders and fights."""

import numpy as np
import pytest

from jaxenv.games.sc2 import Kind, Result
from tests.sc2.games import Game

ROACH, ZERGLING, BANELING = 16, 16, 22
OUT_OF_THE_WAY = (44, 20)


def marine_at(x, y):
    return Game("DefeatRoaches").only({0: (x, y), ROACH: OUT_OF_THE_WAY})


def test_a_marine_covers_its_speed_and_stops_on_the_pixels_centre():
    game = marine_at(24, 30).call("Move_screen", "now", [42, 24])
    assert np.hypot(*game.wait(8).place(0) - (24, 30)) == pytest.approx(1.125, abs=1e-4)
    assert game.wait(80).place(0) == pytest.approx([33 + 0.5 / 3.5, 25 + 17.5 / 3.5], abs=0.011)
    assert game.column("order_length")[0] == 0


def test_a_target_outside_the_area_is_clamped():
    assert marine_at(24, 34).call("Move_screen", "now", [0, 0]).wait(40).place(0) == pytest.approx(
        [22, 36], abs=0.011
    )


def test_queued_orders_follow_one_another_and_a_new_one_drops_them():
    game = (
        marine_at(24, 30)
        .order("Move", 26, 30)
        .order("Move", 26, 34, "queued")
        .order("Attack", 23, 34, "queued")
    )
    assert [game.column(f"order_id_{place}")[0] for place in range(4)] == [547, 547, 4, 0]
    assert game.wait(28).place(0) == pytest.approx([26, 32], abs=0.3)
    assert game.wait(60).place(0) == pytest.approx([23, 34], abs=0.2)
    game.order("Move", 30, 34).order("Move", 30, 30, "queued").call("Stop_quick", "now")
    assert game.wait(60).place(0) == pytest.approx([23, 34], abs=0.2)


def test_an_order_past_the_backlog_is_refused_and_counted():
    game = marine_at(24, 30)
    for _ in range(4):
        game.order("Move", 30, 30, "queued")
    game.order("Move", 30, 30, "queued", expect=Result.ORDER_QUEUE_IS_FULL)
    assert (game.column("order_length")[0], game.state.ledger.overflow) == (4, 1)


def test_a_patrol_goes_to_and_fro():
    game = marine_at(24, 30).order("Patrol", 28.5, 30)
    assert [game.wait(32).place(0)[0] for _ in range(3)] == pytest.approx([28.5, 24, 28.5], abs=0.5)


def test_marines_sent_to_one_point_come_to_rest_apart():
    game = Game("DefeatRoaches").edit(slice(ROACH, None), x=44, y=20).edit(slice(9), x=23)
    game.order("Move", 26, 32).wait(200)
    places = game.units.x[:9] + 1j * game.units.y[:9]
    assert (np.abs(places - places[:, None]) + np.eye(9)).min() > 0.7
    assert np.abs(places - (26 + 32j)).max() < 2.5
    assert not game.column("order_length")[:9].any()


def test_an_idle_marine_is_pushed_aside_and_one_that_holds_is_not():
    def shift(function):
        game = Game("DefeatRoaches").only({0: (24, 30), 1: (26, 30.1), ROACH: OUT_OF_THE_WAY})
        game.select(1).call(function, "now").select(0).order("Move", 29, 30).wait(80)
        assert game.place(0) == pytest.approx([29, 30], abs=0.2)
        return np.hypot(*game.place(1) - (26, 30.1))

    assert shift("Stop_quick") > 0.3
    assert shift("HoldPosition_quick") < 1e-5


def test_a_duel_follows_the_statistics():
    game = Game("DefeatRoaches").only({0: (30, 30), ROACH: (34.5, 30)}).edit(0, health=45)
    healths = np.array([game.wait(1).units.health[[0, ROACH]] for _ in range(80)])
    to_marine, to_roach = np.diff(healths, axis=0, prepend=[[45, 145]]).T
    assert to_marine[to_marine < 0].tolist() == [-16, -16, -13]
    assert to_roach[to_roach < 0] == pytest.approx(-5 + 0.2734 / 16, abs=1e-3)
    assert set(np.diff(np.flatnonzero(to_roach < 0))) <= {12, 13, 14, 15, 16}
    assert set(np.diff(np.flatnonzero(to_marine < 0))) <= {31, 32, 33, 34}
    assert game.score == -1


def test_a_marine_that_walks_does_not_shoot():
    def damage(function):
        game = Game("DefeatRoaches").only({0: (25, 28), ROACH: (30, 32)}).order(function, 36, 28).wait(24)
        return 145 - game.units.health[ROACH]

    assert damage("Move") == 0
    assert damage("Attack") > 9


@pytest.mark.parametrize("function", ["Attack", "Smart"])
def test_a_click_on_a_roachs_rim_targets_it(function):
    game = Game("DefeatRoaches").only({0: (30, 30), ROACH: (33, 32), ROACH + 1: (34, 27)})
    row, column = np.argwhere(game.layer("player_relative") == 4)[-1]
    game.call(f"{function}_screen", "now", [column, row]).wait(8)
    assert (game.units.health[ROACH : ROACH + 2] < 145).tolist() == [False, True]


def test_an_attack_hits_an_own_unit_and_a_move_follows_it():
    def after(function):
        game = Game("DefeatRoaches").only({0: (24, 30), 1: (27, 30), ROACH: OUT_OF_THE_WAY})
        return game.select(0).order(function, 27, 30).select(1).order("Move", 27, 35).wait(70)

    assert after("Attack").units.health[1] < 45
    assert np.hypot(*after("Move").place(0) - (27, 35)) < 1.2


def test_a_zergling_that_is_shot_calls_those_within_four():
    places = {0: (26, 28), 3: (31.7, 28), 4: (35, 28), 5: (31.7, 35)}
    game = Game("FindAndDefeatZerglings").only(places).wait(12)
    assert [(game.place(slot) != np.float32(places[slot])).any() for slot in (3, 4, 5)] == [True, True, False]


@pytest.mark.parametrize("shot", [False, True])
def test_a_baneling_bursts_on_contact_or_when_shot(shot):
    places = {0: (30, 30), 1: (32.9, 30), 2: (35, 30), BANELING: (31.5 if shot else 30.9, 30)}
    game = Game("DefeatZerglingsAndBanelings").only({**places, ZERGLING: OUT_OF_THE_WAY})
    game.edit(BANELING, health=1 if shot else 30).wait(2)
    assert game.units.health[:3].tolist() == [10, 10, 45]
    assert (game.score, game.slots(Kind.BANELING)) == (5, [])


def test_raw_commands_name_their_units():
    game = Game("DefeatRoaches", action_space="raw").only({0: (24, 30), 1: (24, 33), ROACH: (34, 22)})
    game.call("Move_pt", "now", [1], [30, 29]).call("Attack_unit", "now", [0], ROACH).wait(56)
    assert game.place(1) == pytest.approx([30.5, 34.5], abs=0.011)
    assert game.units.health[ROACH] < 145
    game.call("Attack_unit", "now", [0], ROACH + 1, expect=Result.ERROR)
    game.call("Move_pt", "now", [ROACH], [30, 29], expect=Result.NOT_SUPPORTED)
