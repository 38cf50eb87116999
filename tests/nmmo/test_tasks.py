"""Tasks in play. Their progress and rewards are compared with the original's in `test_rules.py`."""

import csv
import dataclasses
import io
import json

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import viewer
from jaxenv.cli.main import main
from jaxenv.games.nmmo import TaskSpec, predicates
from jaxenv.training import choose_levels, train
from jaxenv.training.runs.config_file import checked_config
from tests.every_game.games import OPTIONS
from tests.helpers import KEY, rollout

pytestmark = pytest.mark.slow

WORLD = {name: value for name, value in OPTIONS["nmmo"].items() if name != "reward"}
WORLD |= {"map": "generated:2", "max_steps": 4, "task_terms": 1}
TICKS, WEIGHTS = np.array([2, 4, 8, 16]), [3, 1, 0, 4]
TASKS = [
    TaskSpec(predicates.TickGE(int(ticks)), sampling_weight=weight, embedding=[ticks, -1])
    for ticks, weight in zip(TICKS, WEIGHTS, strict=True)
]
GAME = jaxenv.make("nmmo", **WORLD, tasks=TASKS, observe_task="embedding")
SLOTS = 2000
BATCH = jaxenv.Batch(GAME, SLOTS, sampler=jaxenv.samplers.Cyclic())


def test_one_team_has_the_levels_task_and_the_other_draws_by_weight():
    state, ts = BATCH.reset(KEY, level_ids=np.full(SLOTS, 2))
    ids = np.asarray(state.game.tasks.id)
    assert (ids[:, ::2] == ids[:, 1::2]).all()
    assert ((ids[:, ::2] == 2).sum(axis=1) == 1).all()
    assert (ids[:, 0] == 2).mean() == pytest.approx(0.5, abs=0.04)
    shares = np.bincount(ids[ids != 2]) / (ids != 2).sum()
    np.testing.assert_allclose(shares, np.divide(WEIGHTS, sum(WEIGHTS)), atol=0.04)
    np.testing.assert_array_equal(ts.obs["Task"][..., 0], TICKS[ids.T])


def test_each_player_earns_its_own_progress_and_a_restart_deals_new_tasks():
    start = BATCH.reset(KEY)
    ticks = TICKS[np.asarray(start[0].game.tasks.id).T]
    state, history = rollout(BATCH, 4, start)
    np.testing.assert_allclose(history.reward.sum(axis=0), np.minimum(4 / ticks, 1))
    np.testing.assert_allclose(history.obs["TaskProgress"][0, ..., 0], 1 / ticks)
    np.testing.assert_array_equal(history.info["metrics"]["task_completed"].sum(axis=0), ticks <= 4)
    assert not history.obs["TaskProgress"][3].any()
    np.testing.assert_array_equal(history.obs["Task"][3, ..., 0], TICKS[np.asarray(state.game.tasks.id).T])
    assert (history.obs["Task"][3] != history.obs["Task"][2]).any()


def test_another_curriculum_of_that_size_compiles_nothing(caplog):
    rollout(BATCH, 4)
    other = dataclasses.replace(GAME, tasks=[TaskSpec(0.25 * predicates.Success(), embedding=[0, 0])] * 4)
    params = jaxenv.Batch(other, SLOTS).params
    with jax.log_compiles():
        _, history = rollout(BATCH, 4, params=params)
    assert "Compiling" not in caplog.text
    assert (history.reward.sum(axis=0) == 0.25).all()


def test_chosen_tasks_replace_those_that_were_drawn():
    state = GAME.with_tasks(GAME.reset(KEY)[0], [2, 0])
    assert GAME.observe(state)["Task"][:, 0].tolist() == [8, 8, 2, 2]
    with pytest.raises(ValueError, match="one id or 2 of them"):
        GAME.with_tasks(state, [0, 1, 2])


def test_a_hidden_task_shows_nothing_of_itself():
    state, hidden = GAME.reset(KEY)[0], dataclasses.replace(GAME, observe_task="hidden")
    coded = dataclasses.replace(GAME, observe_task="code")
    assert hidden.observation_spec == coded.observation_spec
    assert coded.observe(state)["Task"].any()
    assert not hidden.observe(state)["Task"].any()


def test_a_replay_keeps_its_tasks(tmp_path):
    recorded = viewer.record(GAME, "random_walk", seed=1)
    recorded.save(tmp_path / "tasks.replay")
    opened = viewer.load_replay(tmp_path / "tasks.replay")
    *_, end = opened.moments()
    assert opened.drift is None
    np.testing.assert_allclose(end.returns, np.minimum(4 / TICKS[np.asarray(end.state.tasks.id)], 1))


def config(shared_task=True, **levels):
    tasks = [{"goal": f"TickGE({ticks})", "name": f"=live {ticks}"} for ticks in range(1, 11)]
    return checked_config(
        {
            "game": {
                "name": "nmmo",
                **WORLD,
                "observation": "compact",
                "tasks": tasks,
                "shared_task": shared_task,
            },
            "levels": levels,
            "network": {"kind": "mlp", "width": 8},
            "ppo": {"total_steps": 64, "num_envs": 8, "rollout_steps": 4, "minibatches": 1, "epochs": 1},
            "run": {"gif": False},
        }
    )


def test_a_run_with_level_replay_is_judged_on_each_held_out_task(tmp_path, capsys):
    train(config(held_out=0.3, replay=True), tmp_path, devices=jax.devices()[:1], progress=False)
    held_out = choose_levels(tmp_path).env.unwrapped.task_names
    assert len(held_out) == 3

    capsys.readouterr()
    assert main(["eval", str(tmp_path), "--games", "6", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["levels"] == "unseen"
    ticks = {name: int(name.split()[1]) for name in sorted(held_out)}
    assert result["tasks"] == [
        {"task": name, "attempts": 8, "progress": pytest.approx(min(4 / each, 1)), "completed": each <= 4}
        for name, each in ticks.items()
    ]
    assert result["metrics"]["task_completed"] == pytest.approx(
        np.mean([each <= 4 for each in ticks.values()])
    )

    assert main(["eval", str(tmp_path), "--games", "6", "--per-task"]) == 0
    rows = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [row["task"] for row in rows] == [f"'{name}" for name in ticks]


def test_level_replay_is_refused_where_a_level_is_only_one_teams_task(tmp_path):
    with pytest.raises(ValueError, match=r"Set game\.shared_task = true"):
        train(config(shared_task=False, replay=True), tmp_path)
