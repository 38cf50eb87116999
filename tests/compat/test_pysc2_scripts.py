"""What public agents import from PySC2, with no PySC2 installed."""

import pickle

import pytest

from jaxenv.compat.pysc2 import (
    actions,
    available_actions_printer,
    base_agent,
    mock_sc2_env,
    run_loop,
    sc2_env,
    units,
)

OLDER = {"feature_screen_size": 32, "feature_minimap_size": 16, "use_feature_units": True}


class ToTheBeacon(base_agent.BaseAgent):
    def step(self, obs):
        super().step(obs)
        if actions.FUNCTIONS.Move_screen.id not in obs.observation.available_actions:
            return actions.FUNCTIONS.select_army(actions.SelectAdd.select)
        (beacon,) = (unit for unit in obs.observation.feature_units if unit.unit_type != units.Terran.Marine)
        return actions.FUNCTIONS.Move_screen(actions.Queued.now, (beacon.x, beacon.y))


@pytest.mark.slow
def test_an_agent_in_the_usual_form_scores_under_the_older_keywords(capsys):
    agent = ToTheBeacon()
    with sc2_env.SC2Env(map_name="MoveToBeacon", agent_race=sc2_env.Race.terran, **OLDER) as env:
        run_loop.run_loop([agent], available_actions_printer.AvailableActionsPrinter(env), max_episodes=1)
    assert agent.reward >= 20
    assert capsys.readouterr().out.count("331/Move_screen") == 1


@pytest.mark.parametrize(
    ("limits", "counts"), [({"max_episodes": 2}, (2, 22)), ({"max_frames": 11}, (1, 11))]
)
def test_the_loop_shows_each_last_step_and_stops_at_its_limit(limits, counts):
    agent = base_agent.BaseAgent()
    run_loop.run_loop([agent], mock_sc2_env.SC2TestEnv(map_name="any", **OLDER), **limits)
    assert (agent.episodes, agent.steps) == counts
    assert agent.obs_spec["feature_screen"] == (27, 32, 32)


@pytest.mark.slow
def test_in_real_time_a_step_waits_for_a_quick_agent_and_not_for_a_slow_one(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(sc2_env.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(sc2_env.time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    env = sc2_env.SC2Env(map_name="MoveToBeacon", realtime=True, **OLDER)
    env.reset()
    loops = []
    for thinking in (0, 0.1, 1):
        clock[0] += thinking
        loops.append(env.step([actions.FUNCTIONS.no_op()])[0].observation.game_loop[0])
    assert loops == [8, 16, 16 + 22]
    assert clock[0] == pytest.approx(8 / 22.4 + 1)


def test_functions_are_keys_and_enums_can_be_pickled():
    assert {actions.FUNCTIONS.no_op: 1}[actions.FUNCTIONS[0]] == 1
    members = [actions.Queued.queued, units.Zerg.Roach]
    assert pickle.loads(pickle.dumps(members)) == members
    assert (units.get_unit_type(48), units.get_unit_type(1)) == (units.Terran.Marine, None)


def test_a_misspelt_keyword_is_named():
    with pytest.raises(TypeError, match="Did you mean 'feature_screen_size'"):
        sc2_env.SC2Env(map_name="MoveToBeacon", feature_screen_sise=84)
