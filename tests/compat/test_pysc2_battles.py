"""The drop-in with two agents, and with an agent against a bot."""

import pytest

from jaxenv.compat import pysc2
from jaxenv.compat.pysc2 import FUNCTIONS, RAW_FUNCTIONS, Agent, Bot, Difficulty, Race
from jaxenv.games.sc2 import Scenario, Score, UnitGroup

pytestmark = pytest.mark.slow

DUEL = Scenario(
    name="duel",
    players=2,
    units=[UnitGroup("marine", at=(3, 8)), UnitGroup("roach", player=2, at=(19, 8))],
    score=Score(kill=5, win=10),
)
LAYERS = pysc2.parse_agent_interface_format(feature_screen=24, feature_minimap=8)
RAW = pysc2.parse_agent_interface_format(action_space="RAW", use_raw_units=True)
BOT = Bot(Race.zerg, Difficulty.easy)


def test_two_agents_play_in_formats_of_their_own():
    players = [Agent(Race.terran), Agent(Race.zerg)]
    env = pysc2.SC2Env(map_name=DUEL, players=players, agent_interface_format=[LAYERS, RAW])
    first, second = (step.observation for step in env.reset())
    assert (first.map_name, first.player.player_id, second.player.player_id) == ("duel", 1, 2)
    assert (second.home_race_requested[0], second.away_race_requested[0]) == (Race.zerg, Race.terran)
    assert [(unit.unit_type, unit.alliance, unit.owner) for unit in second.raw_units] == [
        (110, 1, 2),
        (48, 4, 1),
    ]

    attack = RAW_FUNCTIONS.Attack_unit("now", second.raw_units[0].tag, second.raw_units[1].tag)
    with pytest.raises(ValueError, match="Expected 2 actions"):
        env.step([attack])
    with pytest.raises(ValueError, match="Invalid function id"):
        env.step([FUNCTIONS.select_army("select"), pysc2.FunctionCall(999, [])])
    assert not len(env.step([FUNCTIONS.no_op(), RAW_FUNCTIONS.no_op()])[0].observation.single_select)
    steps = env.step([FUNCTIONS.select_army("select"), attack])
    assert [list(step.observation.last_actions) for step in steps] == [[7], [3]]
    assert [len(step.observation.single_select) for step in steps] == [1, 0]
    while steps[0].mid():
        steps = env.step([FUNCTIONS.no_op(), RAW_FUNCTIONS.no_op()])
    assert [(step.last(), step.reward, step.discount) for step in steps] == [(True, -1, 0), (True, 15, 0)]


@pytest.mark.parametrize(
    ("players", "outcome"), [([Agent(Race.terran), BOT], -1), ([BOT, Agent(Race.zerg)], 1)]
)
def test_a_bot_attacks_from_either_seat(players, outcome):
    env = pysc2.SC2Env(map_name=DUEL, players=players, agent_interface_format=RAW, score_index=-1)
    (step,) = env.reset()
    while not step.last():
        (step,) = env.step([RAW_FUNCTIONS.no_op()])
    assert step.reward == outcome


@pytest.mark.parametrize("players", [[Agent(Race.terran)], [BOT, BOT], [Agent(Race.terran)] * 3])
def test_a_battle_needs_two_players_of_whom_one_is_an_agent(players):
    with pytest.raises(ValueError, match="MirrorMatch is for two players"):
        pysc2.SC2Env(map_name="MirrorMatch", players=players, agent_interface_format=RAW)
