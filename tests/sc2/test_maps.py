"""How the maps begin, score and end."""

from functools import cache

import jax
import numpy as np
import pytest

from jaxenv.games.sc2 import Kind
from jaxenv.games.sc2.config.scenarios import SCENARIOS
from jaxenv.games.sc2.rules import game_loop
from tests.helpers import KEY
from tests.sc2.games import Game, small


@cache
def starts(name):
    env = small(name)
    units = jax.device_get(jax.jit(jax.vmap(lambda key: env.begin(key, 0).units))(jax.random.split(KEY, 200)))
    return units, units.x + 1j * units.y


def gaps(first, second):
    return np.abs(first[:, :, None] - second[:, None, :])


def test_the_timers_give_the_published_numbers_of_steps():
    assert [small(name).max_steps for name in SCENARIOS] == [240, 240, 360, 240, 240, 840, 1800]


def test_a_beacon_starts_away_from_the_marine_and_the_centre():
    units, (marine, beacon) = starts("MoveToBeacon")[0], starts("MoveToBeacon")[1].T
    assert not units.selected.any()
    assert 5 <= np.abs(beacon - marine).min() < 5.5
    assert 4 <= np.abs(beacon - (33 + 28j)).min() < 4.5
    assert [beacon.real.min(), beacon.real.max()] == pytest.approx([23.5, 42.5], abs=0.4)
    assert len(set(marine)) == 200


def test_shards_start_two_from_both_marines():
    _, places = starts("CollectMineralShards")
    assert 2 <= gaps(places[:, :2], places[:, 2:]).min() < 2.1


def test_zerglings_hide_in_rings_and_apart():
    units, places = starts("FindAndDefeatZerglings")
    from_centre, zerglings = np.abs(places - (32 + 28j)), places[:, 3:]
    assert from_centre[:, :3] == pytest.approx(1, abs=1e-5)
    assert units.selected[:, :3].all()
    assert (np.abs(from_centre[:, 3:5] - 8.5) <= [0.5, 1]).all()
    assert from_centre[:, 5:].min() >= 10.5
    assert (gaps(zerglings, zerglings) + 5 * np.eye(25)).min() >= 5 - 1e-5


def test_marines_and_roaches_line_up_on_opposite_sides():
    units, places = starts("DefeatRoaches")
    marines, roaches = places[:, :9], places[:, 16:]
    np.testing.assert_allclose((marines - marines[:, :1])[0].imag, [0, 1, -1, 2, -2, 3, -3, 4, -4], atol=1e-5)
    assert ((marines[:, 0].real < 28) == (roaches[:, 0].real > 38)).all()
    assert 70 < (marines[:, 0].real < 28).sum() < 130
    assert (units.selected.sum(axis=1) == 9).all()


def test_the_beacon_counts_the_marines_centre():
    assert Game("MoveToBeacon").only({0: (30, 30), 1: (31.3, 30)}).wait(8).score == 0
    game = Game("MoveToBeacon").only({0: (30, 30), 1: (31.2, 30)}).wait(8)
    assert game.score == 1
    assert np.hypot(*game.place(1) - 30) >= 5


def test_a_shard_goes_six_loops_after_it_is_reached_and_the_last_brings_twenty():
    game = Game("CollectMineralShards").only({0: (30, 30), 1: (40, 22), 2: (31.85, 30), 3: (28.1, 30)})
    assert (game.wait(6).score, game.wait(1).score, game.wait(50).score) == (0, 1, 1)
    game.edit(3, x=28.2).wait(7)
    assert (game.score, game.minerals, len(game.slots(Kind.SHARD))) == (2, 200, 20)


def about_to_win(name, first_enemy):
    """Two marines, each in range of one enemy that a shot kills."""
    places = {0: (30, 22), 1: (30, 34), first_enemy: (35.5, 22), first_enemy + 1: (35.5, 34)}
    return Game(name).only(places).edit([first_enemy, first_enemy + 1], health=1).edit(0, health=30)


@pytest.mark.parametrize(
    ("name", "first_enemy", "score", "marines", "enemies"),
    [
        ("FindAndDefeatZerglings", 3, 2, 2, 25),
        ("DefeatRoaches", 16, 20, 7, 4),
        ("DefeatZerglingsAndBanelings", 16, 10, 6, 10),
    ],
)
def test_the_last_two_enemies_die_on_one_loop(name, first_enemy, score, marines, enemies):
    game = about_to_win(name, first_enemy)
    game.loops_until(lambda: game.score)
    assert game.score == score
    assert np.count_nonzero(game.units.kind[first_enemy:]) == enemies
    assert game.units.health[game.slots(Kind.MARINE)].tolist() == [30] + [45] * (marines - 1)
    tags = game.units.tag
    assert (game.wait(2).units.tag == tags).all()


def test_survivors_are_made_anew_and_selected():
    game = about_to_win("DefeatRoaches", 16).select()
    tags = game.units.tag[:2]
    game.wait(3)
    assert game.selected == list(range(7))
    assert not set(tags) & set(game.units.tag)


def test_marines_without_a_slot_are_counted():
    game = (
        about_to_win("DefeatRoaches", 16).put(np.arange(2, 14), Kind.MARINE, 22, 22 + np.arange(12)).wait(3)
    )
    assert (len(game.slots(Kind.MARINE)), game.state.ledger.overflow) == (16, 3)


def test_the_last_marines_death_ends_the_game_and_brings_no_wave():
    game = Game("DefeatZerglingsAndBanelings").only({0: (30, 30), 22: (30.8, 30)}).edit(0, health=10).wait(4)
    assert game_loop.is_decided(game.state)
    assert game.score == 5 - 1
    assert not game.units.kind.any()


def test_nothing_scores_after_the_timer():
    game = Game("MoveToBeacon").wait(1925).only({0: (30, 30), 1: (30, 30)})
    score = game.score
    assert (game.wait(1).score, game.state.loop) == (score, 1920)
