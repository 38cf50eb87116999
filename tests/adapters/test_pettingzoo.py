import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, state_test
from pettingzoo.utils import parallel_to_aec

import jaxenv
from jaxenv.adapters.pettingzoo import ParallelEnv
from jaxenv.wrappers import Flatten
from tests.toys import Drift, Fuses

GAMES = {
    "pistonball": jaxenv.make("pistonball", n_pistons=3, observation="vector", max_steps=6),
    "deaths": Flatten(Fuses(levels=((2, 4, 9),), max_steps=6)),
    "parts": Drift(),
    "microrts": jaxenv.make("microrts", map="basesWorkers4x4", max_steps=6),
    "mock": jaxenv.mock("pistonball", 4, n_pistons=2),
}
# What the checker says of a game's own design, and not of the adapter.
TASTE = "ignore:.*(probably should be|infinity|is all zeros|shape of a graphical observation)"
pytestmark = pytest.mark.filterwarnings("error", TASTE)


@pytest.mark.parametrize("name", GAMES)
def test_the_parallel_checkers_accept_it(name):
    parallel_api_test(ParallelEnv(GAMES[name]), 20)
    parallel_seed_test(lambda: ParallelEnv(GAMES[name]), 20)


@pytest.mark.parametrize("name", GAMES)
def test_the_turn_based_checker_accepts_it(name):
    api_test(parallel_to_aec(ParallelEnv(GAMES[name])), 20)


def test_the_state_checker_accepts_it():
    state_test(parallel_to_aec(ParallelEnv(GAMES["pistonball"])), ParallelEnv(GAMES["pistonball"]), 3)


def test_an_agent_appears_on_its_last_step_and_padding_never():
    env = ParallelEnv(Fuses(levels=((2, 9, 0),), max_steps=4))
    assert list(env.reset(seed=0)[0]) == env.agents == ["player_0", "player_1"]
    steps = [env.step({"player_0": 1, "player_1": 2}) for _ in range(4)]
    assert [step[1] for step in steps] == [{"player_0": 2, "player_1": 3}] * 2 + [{"player_1": 3}] * 2
    assert steps[1][2] == {"player_0": True, "player_1": False}
    assert steps[1][0]["player_0"]["step"] == 2
    assert steps[3][2:4] == ({"player_1": False}, {"player_1": True})
    assert not env.agents
    with pytest.raises(RuntimeError, match="Call reset"):
        env.step({})


def test_masks_are_for_the_spaces_own_sample():
    env = ParallelEnv(GAMES["deaths"])
    mask = env.reset(seed=0)[1]["player_1"]["action_mask"]
    assert {env.action_space("player_1").sample(mask) for _ in range(60)} == {1, 2, 3}


def test_seats_that_are_handed_over_are_not_agents():
    env = ParallelEnv(jaxenv.Opponents(Fuses(levels=((9, 2),)), "random", seat=1))
    assert env.possible_agents == ["player_1"]
    parallel_api_test(env, 10)


def test_the_state_is_the_global_observation_and_a_frame_follows_reset():
    env = ParallelEnv(GAMES["pistonball"], render_mode="rgb_array")
    obs, _ = env.reset(seed=0)
    assert env.state_space.contains(env.state())
    assert env.render().shape == (560, 200, 3)
    np.testing.assert_array_equal(env.state()[5:], [each[1] for each in obs.values()])


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"player_0": 0, "playr_1": 0}, "Did you mean 'player_1'"),
        ({"player_0": 0}, r"lacks \['player_1'\]"),
        ([0, 0], "must be a dict by agent"),
        ({"player_0": 0, "player_1": [0]}, r"player_1: action must have shape \(\)"),
    ],
)
def test_a_wrong_name_or_shape_changes_nothing(actions, message):
    env = ParallelEnv(Fuses())
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert env.step({"player_0": 0, "player_1": 0})[0]["player_0"]["step"] == 1


def test_the_metadata_are_the_games_own():
    metadata = [ParallelEnv(GAMES[name]).metadata for name in ("pistonball", "microrts")]
    assert [(each["name"], each["render_fps"]) for each in metadata] == [
        ("pistonball", 20),
        ("microrts", 150),
    ]
