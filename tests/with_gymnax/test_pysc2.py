"""PySC2's own loop, agents and objects on the drop-in, and its mock beside ours."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pysc2_evolved.agents import random_agent, scripted_agent
from pysc2_evolved.env import mock_sc2_env, run_loop, sc2_env
from pysc2_evolved.lib import actions, features, features_types, point, units

import jaxenv
from jaxenv.compat import pysc2
from jaxenv.compat.pysc2 import point as our_point
from jaxenv.compat.pysc2 import units as our_units
from tests.helpers import KEY
from tests.sc2.specs import described

SCREEN = {"feature_screen": 84, "feature_minimap": 64, "use_feature_units": True}
RAW = {"action_space": "RAW", "use_raw_units": True}


def game(map_name, shown):
    return pysc2.SC2Env(
        map_name=map_name,
        players=[sc2_env.Agent(sc2_env.Race.terran)],
        agent_interface_format=features.parse_agent_interface_format(**shown),
        random_seed=0,
    )


@pytest.mark.parametrize(
    ("agent", "map_name", "shown", "least"),
    [
        (scripted_agent.MoveToBeacon, "MoveToBeacon", SCREEN, 20),
        (scripted_agent.CollectMineralShards, "CollectMineralShards", SCREEN, 75),
        (scripted_agent.CollectMineralShardsFeatureUnits, "CollectMineralShards", SCREEN, 75),
        (scripted_agent.CollectMineralShardsRaw, "CollectMineralShards", RAW, 75),
        (scripted_agent.DefeatRoaches, "DefeatRoaches", SCREEN, 30),
        (scripted_agent.DefeatRoachesRaw, "DefeatRoaches", RAW, 30),
    ],
)
def test_the_scripted_agents_score(agent, map_name, shown, least):
    player = agent()
    run_loop.run_loop([player], game(map_name, shown), max_episodes=2)
    assert player.reward / player.episodes >= least


@pytest.mark.parametrize("map_name", ["DefeatRoaches", "CollectMineralsAndGas"])
def test_the_random_agent_plays(map_name):
    np.random.seed(0)  # noqa: NPY002 (it draws from the global generator)
    player = random_agent.RandomAgent()
    run_loop.run_loop([player], game(map_name, SCREEN), max_frames=300)
    assert player.steps == 300


@pytest.mark.parametrize("map_name", ["MoveToBeacon", "CollectMineralShards", "DefeatRoaches"])
def test_our_scripted_bot_makes_the_calls_of_pysc2s(map_name):
    env, player = game(map_name, SCREEN), getattr(scripted_agent, map_name)()
    (step,) = env.reset()
    engine = env._game.seats[0].engine
    act = jax.jit(lambda state: engine.bot("scripted").act(None, 0, KEY, jaxenv.StateView(state, 0, None))[0])
    while not step.last():
        call = player.step(step)
        np.testing.assert_array_equal(act(env._game.state), engine.call(call.function, *call.arguments)[0])
        (step,) = env.step([call])


def test_the_function_tables_are_pysc2s():
    for ours, theirs in ((pysc2.FUNCTIONS, actions.FUNCTIONS), (pysc2.RAW_FUNCTIONS, actions.RAW_FUNCTIONS)):
        rows = [
            [
                (each.id, each.name, each.ability_id, each.general_id, [arg.id for arg in each.args])
                for each in table
            ]
            for table in (ours, theirs)
        ]
        assert rows[0] == rows[1]


sizes = st.integers(2, 20) | st.tuples(st.integers(2, 20), st.integers(2, 20))
flags = ("use_feature_units", "use_raw_units", "use_unit_counts", "use_camera_position", "use_raw_actions")
formats = st.builds(
    lambda *parts: {name: value for part in parts for name, value in part.items()},
    st.just({}) | st.fixed_dictionaries({"feature_screen": sizes, "feature_minimap": sizes}),
    st.just({}) | st.fixed_dictionaries({"rgb_screen": st.integers(15, 30), "rgb_minimap": sizes}),
    st.fixed_dictionaries(
        {},
        optional={
            **dict.fromkeys((*flags, "crop_to_playable_area", "allow_cheating_layers"), st.booleans()),
            "action_space": st.sampled_from(["FEATURES", "RGB", "RAW"]),
            "raw_resolution": sizes,
            "max_selected_units": st.integers(1, 99),
            "camera_width_world_units": st.integers(10, 60),
        },
    ),
)


@settings(max_examples=300)
@given(formats, st.sampled_from([0, 1, 2]))
def test_the_mock_agrees_with_pysc2s_on_any_format(options, lineup):
    agent, bot = sc2_env.Agent(sc2_env.Race.zerg), sc2_env.Bot(sc2_env.Race.terran, sc2_env.Difficulty.easy)
    players = [None, [agent, bot], [agent, sc2_env.Agent(sc2_env.Race.protoss)]][lineup]

    def outcome(mock, parse, errors):
        try:
            return described(mock(map_name="any", players=players, agent_interface_format=parse(**options)))
        except errors:
            return "refused"

    theirs = outcome(
        mock_sc2_env.SC2TestEnv, features.parse_agent_interface_format, (ValueError, AttributeError)
    )
    for parse in (pysc2.parse_agent_interface_format, features.parse_agent_interface_format):
        assert outcome(pysc2.SC2TestEnv, parse, ValueError) == theirs


def test_the_enums_are_pysc2s():
    pairs = [(our_units, units, name) for name in ("Neutral", "Protoss", "Terran", "Zerg")]
    pairs += [(pysc2.actions, actions, name) for name in ARGUMENT_ENUMS]
    pairs += [(pysc2.features, features_types, name) for name in FEATURE_ENUMS]
    for ours, theirs, name in pairs:
        assert {**getattr(ours, name).__members__} == {**getattr(theirs, name).__members__}, name
    assert [each.str(True) for each in pysc2.FUNCTIONS] == [each.str(True) for each in actions.FUNCTIONS]


ARGUMENT_ENUMS = "Queued", "ControlGroupAct", "SelectPointAct", "SelectAdd", "SelectUnitAct", "SelectWorker"
FEATURE_ENUMS = (
    "Visibility",
    "ScoreByCategory",
    "ScoreCategories",
    "ScoreByVital",
    "ScoreVitals",
    "UnitCounts",
)
GEOMETRY = """
a + b, a - 2, a * b, a / b, a // 2, -a, a.dist(b), a.dist_sq(b), a.len(), a.round(), a.floor(), a.ceil(),
a.abs(), a.scale(3), a.scale_max_size(b), a.scale_min_size(b), a.transpose(), a.rotate_deg(40),
a.contained_circle(b, 4), a.bound(b), a.bound(b, c), str(a), str(b), box, box.center, box.size, box.area,
box.tr, box.bl, box.round(), box.left, box.contains_point(a), box.contains_circle(a, 1),
box.intersects_circle(a, 2), Rect(a), Rect(*box), str(box)
"""
coordinates = (st.integers(-9, 9) | st.integers(-36, 36).map(lambda quarters: quarters / 4)).filter(bool)


@given(*[st.tuples(coordinates, coordinates)] * 3)
def test_points_and_rectangles_agree_with_pysc2s(a, b, c):
    def results(module):
        names = {name: module.Point(*xy) for name, xy in {"a": a, "b": b, "c": c}.items()}
        return eval(
            f"[{GEOMETRY}]", names | {"Rect": module.Rect, "box": module.Rect(names["b"], names["c"])}
        )

    for ours, theirs in zip(results(our_point), results(point), strict=True):
        assert ours == pytest.approx(theirs)
