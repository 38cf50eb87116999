"""The drop-in for `nmmo.Env`, used in the ways that NeuralMMO/baselines uses the original."""

import pickle
import sys
import types

import numpy as np
import pytest

import jaxenv.compat.nmmo2 as nmmo
from jaxenv.compat.nmmo2 import base_predicates, item
from jaxenv.compat.nmmo2.curriculum_file import load_task_specs
from jaxenv.compat.nmmo2.entity import EntityState
from jaxenv.compat.nmmo2.event_code import EventCode
from jaxenv.compat.nmmo2.task_spec import TaskSpec, check_task_spec, make_task_from_spec

COLUMN = EntityState.State.attr_name_to_col
CURRICULUM = """
[[task]]
goal = "TickGE(4)"
embedding = [1, 2, 3]
[[task]]
goal = "HoardGold(5)"
embedding = [0, 0, 0]
sampling_weight = 0
"""


class Config(nmmo.config.Small, nmmo.config.Terrain, nmmo.config.Resource):
    PLAYER_N = 4
    HORIZON = 8
    TASK_EMBED_DIM = 3
    RESOURCE_BASE = 100


def eat_and_last(gs, subject, ticks):
    eaten = base_predicates.CountEvent(gs, subject, "EAT_FOOD", 100)
    return base_predicates.norm(0.5 * base_predicates.TickGE(gs, subject, ticks) + 0 * eaten)


def play(env, act=lambda obs: {}):
    steps = []
    while env.agents:
        steps.append(env.step({agent: act(agent) for agent in env.agents}))
    return steps


@pytest.fixture(scope="module")
def env():
    return nmmo.Env(Config(), seed=0)


@pytest.mark.slow
def test_agents_see_their_tasks_and_earn_their_progress(env):
    specs = [TaskSpec(base_predicates.TickGE, {"num_tick": 4}, embedding=[1, 2, 3])]
    specs += [TaskSpec(eat_and_last, {"ticks": 16})] * 3
    obs, _ = env.reset(seed=1, make_task_fn=lambda: make_task_from_spec(env.possible_agents, specs))
    assert all(env.observation_space(agent).contains(each) for agent, each in obs.items())
    assert [obs[agent]["Task"].tolist() for agent in (1, 2)] == [[1, 2, 3], [0, 0, 0]]

    steps = play(env)
    returns = [sum(rewards[agent] for _, rewards, *_ in steps) for agent in env.possible_agents]
    assert returns == pytest.approx([1, 0.25, 0.25, 0.25])
    *_, terminated, truncated, infos = steps[-1]
    assert (len(steps), any(terminated.values()), all(truncated.values())) == (8, False, True)
    first, second = (env.agent_task_map[agent][0] for agent in (1, 2))
    assert (first.completed, first.reward_signal_count, second.completed) == (True, 4, False)
    assert first.spec_name == "Task_TickGE_(num_tick:4)_reward_to:agent"
    assert infos[2]["task"][second.name]["progress"] == 0.25
    with pytest.raises(RuntimeError, match="Call reset first"):
        env.step({})


@pytest.mark.slow
def test_the_action_targets_hold_and_the_realm_follows_the_play(env):
    obs, _ = env.reset(seed=2)
    start = {agent: env.realm.players[agent].pos for agent in env.agents}
    ways = {agent: int(each["ActionTargets"]["Move"]["Direction"].argmax()) for agent, each in obs.items()}
    obs, *_ = env.step({agent: {"Move": {"Direction": way}} for agent, way in ways.items()})
    for agent, player in env.realm.players.items():
        assert (
            np.subtract(player.pos, start[agent]).tolist() == [[-1, 0], [1, 0], [0, 1], [0, -1]][ways[agent]]
        )
        assert obs[agent]["Entity"][0, [COLUMN["row"], COLUMN["col"]]].tolist() == list(player.pos)
    log = env.realm.event_log
    farthest = log.get_data(event_code=EventCode.GO_FARTHEST, tick=-1)
    assert set(farthest[:, log.attr_to_col["distance"]]) == {1}
    with pytest.raises(ValueError, match="Direction"):
        env.step({1: {"Move": {"Direction": 9}}})
    assert env.realm.tick == 1


@pytest.mark.slow
def test_agents_draw_from_a_curriculums_file_and_the_dead_leave(tmp_path):
    (tmp_path / "tasks.toml").write_text(CURRICULUM)
    config = Config()
    config.override(
        CURRICULUM_FILE_PATH=tmp_path / "tasks.toml", GAME_PACKS=[(nmmo.game_api.AgentTraining, 1)]
    )
    config.override(RESOURCE_DEPLETION_RATE=100, RESOURCE_STARVATION_RATE=100, RESOURCE_FOILAGE_RESPAWN=0)
    env = nmmo.Env(config, seed=0)
    obs, _ = env.reset()
    assert [each["Task"].tolist() for each in obs.values()] == [[1, 2, 3]] * 4
    steps = play(env)
    deaths = [(agent, step) for step in steps for agent, died in step[2].items() if died]
    assert sorted(agent for agent, _ in deaths) == [1, 2, 3, 4]
    for agent, (obs, rewards, *_) in deaths:
        assert (rewards[agent], obs[agent]["Entity"].any(), obs[agent]["Task"].any()) == (-1, False, False)
    assert env.dead_this_tick


def test_a_function_that_reads_the_state_is_refused():
    def reads(gs, subject):
        return gs.current_tick / 10

    specs = [TaskSpec(reads, {}), TaskSpec(eat_and_last, {"ticks": 3})]
    assert [result["runnable"] for result in check_task_spec(specs)] == [False, True]
    with pytest.raises(ValueError, match="Cannot play reads: it reads `current_tick`"):
        make_task_from_spec([1], specs)


@pytest.mark.parametrize(
    ("field", "value"),
    [("PLAYERS", [object]), ("ALLOW_MULTI_TASKS_PER_AGENT", True), ("COMBAT_MAGE_REACH", 4)],
)
def test_a_field_that_would_have_no_effect_is_refused(field, value):
    config = Config()
    config.set(field, value)
    with pytest.raises(ValueError, match=field):
        nmmo.Env(config)


def pickled(monkeypatch, path, eval_fn, **arguments):
    """A curriculum of one task, whose classes come from a module that is gone when the file is read."""
    module = types.ModuleType("gone")
    for name in ("TaskSpec", "Task", "Hat", eval_fn):
        setattr(module, name, type(name, (), {"__module__": "gone"}))
    spec = module.TaskSpec()
    vars(spec).update(
        eval_fn=getattr(module, eval_fn),
        eval_fn_kwargs={key: getattr(module, str(value), value) for key, value in arguments.items()},
        **{"task_cls": module.Task, "task_kwargs": {}, "reward_to": "agent", "sampling_weight": 2},
        embedding=np.float16([1, 2, 3]),
    )
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "gone", module)
        path.write_bytes(pickle.dumps([spec], protocol=4))
    return path


def test_the_originals_pickles_load(monkeypatch, tmp_path):
    path = pickled(monkeypatch, tmp_path / "tasks.pkl", "OwnItem", item="Hat", level=1, quantity=2)
    (spec,) = load_task_specs(path)
    assert (spec.eval_fn, spec.eval_fn_kwargs["item"]) == (base_predicates.OwnItem, item.Hat)
    assert (spec.sampling_weight, spec.embedding.tolist()) == (2, [1, 2, 3])

    pickled(monkeypatch, path, "eat_and_last", ticks=5)
    assert load_task_specs(path, [eat_and_last])[0].eval_fn is eat_and_last
    with pytest.raises(ValueError, match=r"tasks\.pkl, task 1: unknown predicate 'eat_and_last'"):
        load_task_specs(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(ValueError, match=r"tasks\.pkl: not a whole pickle"):
        load_task_specs(path)


def test_a_pickle_runs_nothing(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    (tmp_path / "tasks.pkl").write_bytes(pickle.dumps([MakesAFile()]))
    with pytest.raises(ValueError, match="task 1: it is no TaskSpec"):
        load_task_specs(tmp_path / "tasks.pkl")
    assert not (tmp_path / "made").exists()
