"""The drop-in and its mock, without PySC2. Its own agents play in tests/with_gymnax."""

import copy
import pickle

import numpy as np
import pytest

from jaxenv.compat import pysc2
from jaxenv.compat.pysc2 import FUNCTIONS, RAW_FUNCTIONS, FunctionCall, StepType

TERRAN = [pysc2.Agent(pysc2.Race.terran)]
NO_OP = [FUNCTIONS.no_op()]


def form(**options):
    return pysc2.parse_agent_interface_format(
        **{"feature_screen": (48, 32), "feature_minimap": 16, **options}
    )


def game(map_name="MoveToBeacon", shown=None, **options):
    return pysc2.SC2Env(map_name=map_name, players=TERRAN, agent_interface_format=shown or form(), **options)


def test_an_episode_is_first_then_240_steps_and_the_next_step_restarts():
    with game(discount=0.9) as env:
        steps = [env.step(NO_OP)[0] for _ in range(242)]
    assert [step.step_type for step in steps] == [0] + [1] * 239 + [2, 0]
    assert [steps[at].discount for at in (0, 1, 240, 241)] == [0, 0.9, 0, 0]
    assert [steps[at].observation.game_loop[0] for at in (0, 1, 240, 241)] == [0, 8, 1920, 0]


@pytest.mark.parametrize(("seed", "distinct"), [(None, 2), (0, 1)])
def test_copies_play_different_games_unless_there_is_a_seed(seed, distinct):
    def starts(env):
        return b"".join(env.reset()[0].observation.feature_screen.tobytes() for _ in range(3))

    env = game(random_seed=seed)
    for _ in ("before a reset", "after one"):
        copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        assert len(set(map(starts, copies))) == distinct
        env.reset()


@pytest.mark.parametrize("zero", [False, True])
def test_a_loop_limit_keeps_the_discount_unless_told(zero):
    env = game(game_steps_per_episode=20, discount_zero_after_timeout=zero)
    env.reset()
    assert env.step(NO_OP, step_mul=19)[0].mid()
    (last,) = env.step(NO_OP, step_mul=1)
    assert (last.last(), last.discount) == (True, 1 - zero)


def test_a_list_of_calls_is_played_in_order_and_the_reward_is_scaled():
    env = game(
        score_multiplier=3, ensure_available_actions=False, random_seed=1, shown=form(feature_screen=32)
    )
    y, x = np.argwhere(env.reset()[0].observation.feature_screen.player_relative == 3).mean(axis=0)
    calls = [FUNCTIONS.select_army("select"), FUNCTIONS.Move_screen("now", (x, y))]
    (step,) = env.step([calls], step_mul=200)
    assert (step.reward, step.observation.score_cumulative.score) == (3, 1)
    assert step.observation.last_actions.tolist() == [7, 331]
    assert step.observation.single_select[0].unit_type == 48


def test_observations_fit_their_spec_and_can_be_named_assigned_and_pickled():
    env = game()
    (spec,), obs = env.observation_spec(), env.reset()[0].observation
    assert obs.keys() == spec.keys()
    assert obs.feature_screen.shape == spec.feature_screen == (27, 32, 48)
    for layer in (obs.feature_screen.player_relative, obs["feature_screen"]["player_relative"]):
        np.testing.assert_array_equal(layer, obs.feature_screen[5])
    assert obs.feature_screen[[5, 7]].selected.shape == (32, 48)
    obs["feature_screen"][0] = obs.player.minerals = 7
    for same in (pickle.loads(pickle.dumps(obs)), copy.deepcopy(obs)):
        assert (same.player.minerals, same.feature_screen.height_map.max()) == (7, 7)


def test_a_seed_repeats_every_episode_and_no_seed_does_not():
    def starts(seed):
        env = game(random_seed=seed)
        return [env.reset()[0].observation.feature_screen.tobytes() for _ in range(3)]

    assert starts(0) == starts(0)
    assert len({*starts(0), *starts(None), *starts(None)}) == 9


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (FunctionCall(12, [[0], [1, 1]]), ValueError, "Function 12/Attack_screen is currently not available"),
        (FunctionCall(573, []), IndexError, "Invalid function id"),
        (FunctionCall("dance", []), ValueError, "Invalid function id: dance"),
        (FunctionCall(2, [[0]]), ValueError, "Wrong number of arguments for function"),
        (FunctionCall(2, [[0], [1]]), ValueError, "Wrong number of values for argument of"),
        (FunctionCall(2, [[0], [-1, 1]]), ValueError, "Argument is out of range for"),
        (FunctionCall(2, [[0], [1, 32]]), ValueError, "Argument is out of range for"),
        (FunctionCall(2, [[4], [1, 1]]), IndexError, "Argument is out of range for"),
        (7, ValueError, "must be a FunctionCall"),
    ],
)
def test_a_bad_call_raises_and_changes_nothing(action, error, message):
    env = game()
    env.reset()
    with pytest.raises(error, match=message):
        env.step([[FUNCTIONS.select_army("select"), action]])
    obs = env.step(NO_OP)[0].observation
    assert (obs.game_loop[0], len(obs.single_select)) == (8, 0)


def test_a_call_checks_its_choices_when_it_is_built():
    with pytest.raises(KeyError):
        FUNCTIONS.Move_screen("x", (1, 1))
    with pytest.raises(ValueError, match="out of range"):
        FUNCTIONS.Move_screen(2, (1, 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_name": "Simple64"}, "Unknown map 'Simple64'"),
        ({"map_name": None}, "Missing a map name"),
        ({"players": TERRAN * 2}, "exactly one Agent"),
        ({"agent_interface_format": None}, "agent_interface_format"),
        ({"agent_interface_format": form(rgb_screen=64, rgb_minimap=64, action_space="RGB")}, "no RGB"),
    ],
)
def test_what_cannot_be_played_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        pysc2.SC2Env(
            **{"map_name": "MoveToBeacon", "players": TERRAN, "agent_interface_format": form(), **options}
        )


def test_raw_calls_take_tags_and_a_failure_is_reported():
    env = game("BuildMarines", pysc2.AgentInterfaceFormat(use_raw_units=True, use_raw_actions=True))
    (hall,) = [unit.tag for unit in env.reset()[0].observation.raw_units if unit.unit_type == 18]
    obs = env.step([[RAW_FUNCTIONS.Train_SCV_quick("now", hall)] * 2])[0].observation
    assert (obs.player.minerals, obs.player.food_workers, obs.action_result.tolist()) == (0, 13, [9])
    assert [unit.order_id_0 for unit in obs.raw_units if unit.tag == hall] == [520]


def test_the_mock_takes_the_older_keywords():
    sizes = {"feature_screen_width": 84, "feature_screen_height": 87, "feature_minimap_size": 64}
    env = pysc2.SC2TestEnv(map_name="anything", **sizes)
    assert env.observation_spec()[0].feature_screen == (27, 87, 84)
    assert env.action_spec()[0].types.screen.sizes == (84, 87)
    with pytest.raises(ValueError, match="both feature_screen_width and feature_screen_height"):
        pysc2.SC2TestEnv(feature_screen_width=84, feature_minimap_size=64)
    with pytest.raises(TypeError, match="Did you mean 'feature_screen_size'"):
        pysc2.SC2TestEnv(feature_sceen_size=84)


@pytest.mark.parametrize(("length", "types"), [(3, "0112011"), (0, "0202020"), (float("inf"), "0111111")])
def test_the_mocks_episodes(length, types):
    env = pysc2.SC2TestEnv(agent_interface_format=form())
    env.episode_length = length
    assert [env.step([None])[0].step_type for _ in types] == [int(each) for each in types]


def test_the_mock_returns_the_timestep_that_it_is_given():
    env = pysc2.SC2TestEnv(agent_interface_format=form())
    env.reset()
    env.next_timestep = [env.next_timestep[0]._replace(step_type=StepType.LAST, reward=5)]
    assert env.step([None]) == env.next_timestep
    assert env.step([None])[0][:3] == (StepType.FIRST, 0, 0)
    with pytest.raises(ValueError, match=r"Expected 1 actions, received 2\."):
        env.step([None, None])
