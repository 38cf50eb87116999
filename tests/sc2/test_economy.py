"""Mining, building, supply and training. Times and rates are those measured on the real game."""

import numpy as np
import pytest

from jaxenv.games.sc2 import Kind, Result
from tests.sc2.games import Game

HALL, FIELD = 24, 30


def built(game, name, x, y):
    """The slot of a building that the first SCV has finished."""
    before = game.units.kind
    game.select(0).funded(1000).order(f"Build_{name}", x, y).wait(1900 if name == "CommandCenter" else 1200)
    return HALL + np.flatnonzero((game.units.kind != before)[HALL:]).item()


def with_barracks(name="BuildMarines"):
    game = Game(name)
    built(game, "SupplyDepot", 36, 33)
    return game, built(game, "Barracks", 37.5, 24.5)


@pytest.mark.parametrize(
    ("west", "recorded"), [(True, [90, 170, 245, 330, 415]), (False, [55, 135, 225, 295, 375])]
)
def test_twelve_scvs_mine_as_fast_as_the_real_ones(west, recorded):
    game = next(game for seed in range(20) if ((game := Game("BuildMarines", seed)).place(0)[0] < 30) == west)
    minerals = [game.wait(160).minerals for _ in range(32)]
    assert minerals[:5] == pytest.approx(recorded, abs=20)
    assert (minerals[-1] - minerals[4]) / 270 == pytest.approx(8.1, abs=0.15)
    assert game.score == 0


def test_buildings_take_their_time_and_a_depot_adds_supply():
    game = Game("BuildMarines").select(0).funded(100).order("Build_SupplyDepot", 36, 33)
    assert (game.minerals, game.layer("placeholder").sum()) == (0, 69)
    game.loops_until(lambda: game.slots(Kind.SUPPLY_DEPOT))
    assert [game.wait(loops).player("food_cap") for loops in (479, 1)] == [15, 23]
    game.funded(150).order("Build_Barracks", 37.5, 24.5).loops_until(lambda: game.slots(Kind.BARRACKS))
    (barracks,) = game.slots(Kind.BARRACKS)
    assert game.wait(2).column("health")[barracks] == 101
    assert [game.wait(loops).column("build_progress")[barracks] for loops in (1037, 1)] == [99, 100]
    assert game.column("health")[barracks] == 1000
    assert game.wait(1).player("idle_worker_count") == 1


@pytest.mark.parametrize(("kind", "period"), [(Kind.MARINE, 399), (Kind.SCV, 271)])
def test_units_come_back_to_back(kind, period):
    game, barracks = with_barracks()
    game.select(barracks if kind == Kind.MARINE else HALL).funded(300)
    name, before = "Train_Marine_quick" if kind == Kind.MARINE else "Train_SCV_quick", len(game.slots(kind))
    for _ in range(5):
        game.call(name, "now")
    assert game.call(name, "now", expect=Result.QUEUE_IS_FULL).minerals == 50
    assert (game.wait(1).player("food_used"), game.player("army_count")) == (13, 0)
    game.loops_until(lambda: len(game.slots(kind)) == before + 1)
    assert game.loops_until(lambda: len(game.slots(kind)) == before + 2) == period
    assert game.score == 2 * (kind == Kind.MARINE)


def test_training_waits_for_supply():
    game = Game("BuildMarines").select(HALL).funded(250)
    for _ in range(5):
        game.call("Train_SCV_quick", "now")
    assert len(game.wait(1500).slots(Kind.SCV)) == 15
    assert game.player("idle_worker_count") == 0
    game.select(0).order("Build_SupplyDepot", 36, 33)
    assert len(game.wait(1200).slots(Kind.SCV)) == 17


def test_build_marines_cuts_the_commands_down():
    game, barracks = with_barracks()
    game.put(12, Kind.MARINE, 40, 30).select(0).funded(55)
    assert game.available == [0, 1, 2, 3, 4, 6, 7, 264]
    assert set(game.funded(500).available) - {0, 1, 2, 3, 4, 6, 7} == {42, 91, 264}
    assert set(game.select(barracks).available) - {0, 1, 2, 3, 4, 6, 7} == {477}
    assert 42 not in Game("BuildMarines").select(0).funded(500).available


@pytest.mark.parametrize("place", [(30, 28), (24, 26), (30, 17)])
def test_a_blocked_site_costs_nothing(place):
    game = Game("BuildMarines").select(0).funded(100)
    game.order("Build_SupplyDepot", *place, expect=Result.CANT_BUILD_LOCATION_INVALID)
    assert game.minerals == 100


def test_a_building_without_a_slot_is_counted():
    game = Game("BuildMarines").select(*range(12)).funded(1000)
    for y in range(20, 35, 3):
        game.order("Build_SupplyDepot", 38, y)
    game.order("Build_SupplyDepot", 41, 30, expect=Result.ERROR)
    assert (game.minerals, game.state.ledger.overflow) == (500, 1)
    assert len(game.wait(200).slots(Kind.SUPPLY_DEPOT)) == 5


def test_a_plan_that_is_given_up_is_refunded_and_a_cancelled_building_in_part():
    game = Game("CollectMineralsAndGas").select(0).funded(100).order("Build_SupplyDepot", 35, 33)
    assert game.wait(8).call("Stop_quick", "now").wait(1).minerals == 100
    (depot,) = game.order("Build_SupplyDepot", 35, 33).wait(200).slots(Kind.SUPPLY_DEPOT)
    progress = game.call("Halt_quick", "now").column("build_progress")[depot]
    assert game.wait(50).column("build_progress")[depot] == progress
    assert game.order("Smart", 35, 33).wait(50).column("build_progress")[depot] > progress
    game.select(depot).call("Cancel_quick", "now")
    assert (game.minerals, game.slots(Kind.SUPPLY_DEPOT)) == (75, [])


def test_a_unit_in_a_queue_is_refunded_whole():
    game = Game("CollectMineralsAndGas").select(HALL).funded(150)
    for _ in range(3):
        game.call("Train_SCV_quick", "now")
    game.wait(100).call("Cancel_Last_quick", "now").call("build_queue", 0)
    assert game.minerals == 100
    assert [len(game.wait(loops).slots(Kind.SCV)) for loops in (260, 600)] == [12, 13]


def test_minerals_and_gas_score_and_spending_does_not():
    game = Game("CollectMineralsAndGas")
    assert (game.wait(100).score, game.player("idle_worker_count")) == (0, 12)
    game.select(1).order("Harvest_Gather", 38, 28, expect=Result.MUST_TARGET_RESOURCES)
    built(game.order("Smart", 24, 29.5), "Refinery", 26.5, 34.5)
    mined, drawn = game.minerals - 1000 + 75, game.player("vespene")
    assert drawn > 0
    assert (mined % 5, drawn % 4, game.score) == (0, 0, mined + drawn)


def test_a_field_runs_out_and_its_workers_go_to_another():
    game = Game("CollectMineralsAndGas")
    sites = game.state.sites
    game.state = game.state.replace(sites=sites._replace(contents=sites.contents.at[6].set(7)))
    game.select(0).order("Harvest_Gather", *game.place(FIELD)).wait(700)
    assert game.units.kind[FIELD] == Kind.NONE
    assert game.score > 7
    assert game.score % 5 == 2


def test_new_workers_follow_the_rally():
    game = Game("CollectMineralsAndGas").select(HALL).order("Rally_Workers", 37, 33)
    assert game.call("Train_SCV_quick", "now").wait(400).place(12) == pytest.approx([37, 33], abs=1.2)


def test_a_second_command_centre_takes_the_eastern_minerals():
    def income(game):
        before = game.select(1, 2).order("Harvest_Gather", 43, 26.5).wait(200).score
        return game.wait(800).score - before

    game = Game("CollectMineralsAndGas").select(0).funded(400)
    game.order("Build_CommandCenter", 38.5, 27.5, expect=Result.CANT_BUILD_LOCATION_INVALID)
    built(game, "CommandCenter", 35.5, 27.5)
    assert income(game) > 1.3 * income(Game("CollectMineralsAndGas"))


def test_an_orbital_command_calls_a_mule_for_ninety_seconds():
    game, _ = with_barracks("CollectMineralsAndGas")
    game.select(HALL).call("Morph_OrbitalCommand_quick", "now").wait(560)
    assert (game.column("unit_type")[HALL], game.column("energy")[HALL]) == (132, 50)
    game.order("Effect_CalldownMULE", 24, 29.5)
    assert [len(game.wait(loops).slots(Kind.MULE)) for loops in (1430, 20)] == [1, 0]
    assert game.score > 150
