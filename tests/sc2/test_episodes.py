"""Whole episodes, in batches."""

from pathlib import Path

import gymnasium
import jax
import pytest

import jaxenv
from jaxenv.testing import check_env
from jaxenv.viewer import load_replay
from tests.helpers import assert_trees_equal, rollout
from tests.marks import long_case
from tests.sc2.games import small
from tests.sc2.published import accepted, play

pytestmark = pytest.mark.slow

BATTLE = jaxenv.make("sc2", map="DefeatZerglingsAndBanelings", max_units=13, screen=8, seconds=30)


@pytest.mark.parametrize(
    "env",
    [
        small("FindAndDefeatZerglings", screen=(12, 8), minimap=8),
        small("CollectMineralsAndGas", screen=8, minimap=8, action_space="raw"),
    ],
    ids=lambda env: env.map,
)
@pytest.mark.long
def test_the_contract_holds(env):
    check_env(env, max_steps=3)


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    ("name", "options"),
    [
        # PySC2's own agents play the first three in `tests/with_gymnax`.
        long_case("MoveToBeacon", {}),
        long_case("CollectMineralShards", {}),
        long_case("DefeatRoaches", {"max_units": 40}),
        ("DefeatZerglingsAndBanelings", {"max_units": 24}),
    ],
)
def test_the_published_scripts_score_as_in_the_real_game(name, options):
    low, high = accepted(name, "scripted")
    scores = play(name, "scripted", 300, **options).episode_return
    assert low <= scores.mean() <= high


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    ("name", "options", "least"),
    [
        ("FindAndDefeatZerglings", {}, 35),
        ("CollectMineralsAndGas", {"action_space": "raw"}, 6000),
        ("BuildMarines", {}, 125),
    ],
)
@pytest.mark.long
def test_our_own_scripts_come_near_human_scores(name, options, least):
    assert play(name, "scripted", 2, **options).episode_return.mean() >= least


def test_defeat_terminates_and_the_timer_truncates():
    _, ts = rollout(jaxenv.Batch(BATTLE, 8), 70)
    assert ts.terminated.any()
    assert ts.truncated.any()
    assert not ts.truncated[:59].any()
    assert not ts.info["invalid_action"].any()


@pytest.mark.long
def test_two_devices_play_a_battle_as_one():
    _, one = rollout(jaxenv.Batch(BATTLE, 8), 70)
    _, two = rollout(jaxenv.Batch(BATTLE, 8, devices=jax.devices()), 70)
    assert_trees_equal((one.reward, one.done), (two.reward, two.done))


@pytest.mark.filterwarnings("error")
def test_a_mini_game_has_a_gymnasium_id_of_its_own():
    assert gymnasium.make("jaxenv/BuildMarines-v0").unwrapped.observation_space["player"].shape == (11,)


def test_a_stored_replay_still_plays():
    replay = load_replay(Path(__file__).parent / "replays" / "format_1.replay")
    *_, last = replay.moments()
    assert (replay.steps, last.state.done.all()) == (40, True)
    assert last.state.ledger.score > 0
