"""Several opponents on several maps."""

import csv
import dataclasses
import io
import json
from typing import ClassVar

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import training
from jaxenv.cli.main import main
from jaxenv.core import registry
from jaxenv.training.evaluation.level_choice import RunGame
from jaxenv.training.runs.checkpoints import Checkpoint
from tests.evaluation.games import Prizes
from tests.helpers import KEY


@dataclasses.dataclass(frozen=True, kw_only=True)
class MappedPrizes(Prizes):
    """A map's prize is the length of its name."""

    map: str = "home"

    level_keywords: ClassVar[str] = ".*"

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelPool(np.array([len(self.map)], np.int32)))


@pytest.fixture
def run(stored_run, monkeypatch):
    monkeypatch.setitem(registry._games, "mapped", MappedPrizes)
    return stored_run("mapped")


@pytest.fixture
def printed(run, capsys):
    def printed(*arguments, status=0):
        assert main(["eval", str(run), *arguments]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return printed


TABLE = ("--opponent", "low", "high", "--games", "8", "--map", "home", "=1+1/far.xml")


def test_each_pairing_is_what_an_evaluation_of_it_alone_gives(run, printed):
    report = json.loads(printed("--json", *TABLE))
    names = [(pairing["opponent"], pairing["map"], pairing["levels"]) for pairing in report["table"]]
    assert names == [
        (bot, *each) for bot in ("low", "high") for each in (("home", "training"), ("far", "unseen"))
    ]
    alone = training.evaluate_run(run, "high", 8, options={"map": "=1+1/far.xml"}).summary()
    assert json.loads(json.dumps(alone)).items() <= report["table"][3].items()
    assert all([team["games"] for team in pairing["teams"]] == [4, 4] for pairing in report["table"])

    assert [each["games"] for each in report["opponents"]] == [16, 16]
    for figure in ("games", "wins", "distinct_games"):
        assert report[figure] == sum(pairing[figure] for pairing in report["table"])
    assert (report["levels"], report["levels_played"], report["level_count"]) == ("training", 2, 2)


def test_the_text_the_csv_and_the_games_agree_and_a_name_stays_text(printed):
    table = (*TABLE[:-1], "=far")
    rows = list(csv.DictReader(io.StringIO(printed("--csv", *table))))
    assert [row["map"] for row in rows] == ["home", "'=far"] * 2
    games = list(csv.DictReader(io.StringIO(printed("--per-game", *table))))
    lines = printed(*table).splitlines()
    assert [line.split()[:2] for line in lines[4::3]] == [["low", "all"], ["high", "all"]]
    for row, line in zip(rows, lines[2:4] + lines[5:7], strict=True):
        own = [game for game in games if (game["opponent"], game["map"]) == (row["opponent"], row["map"])]
        assert int(row["wins"]) == sum(game["outcome"] == "1" for game in own)
        assert f"{row['wins']}-{row['draws']}-{row['losses']}" in line


def test_each_map_has_its_own_tick_limit(run):
    table = training.evaluate_table(run, "low", 8, options={"map": ["home", "away"], "max_steps": [1, 5]})
    assert [(each.max_steps, each.games.length.max()) for each in table.pairings] == [(1, 1), (5, 2)]


def test_a_greedy_run_takes_its_likeliest_action(printed):
    """With blank weights all are equal, and then the likeliest is the first, which bids nothing."""
    sampled, greedy = (
        json.loads(printed("--json", "--opponent", "low", "--games", "8", *flag))
        for flag in ((), ["--greedy"])
    )
    assert sampled["losses"] < 8
    assert (greedy["losses"], greedy["distinct_games"]) == (8, 2)


def test_a_greedy_policy_that_orders_units_in_rounds_does_not_depend_on_its_key():
    game = jaxenv.make("microrts", map="basesWorkers4x4")
    agent = training.Agent(game, training.NetworkConfig(kind="grid", width=8, channels=2, max_units=1))
    policy = training.TrainedPolicy(agent, jax.jit(agent.init)(KEY)).greedy()
    view = jaxenv.StateView(jax.jit(game.begin)(KEY, 0, game.params), np.int32(0), game.params)
    act = jax.jit(jax.vmap(lambda key: policy.act(policy.params, policy.init(key), key, view)[0]))
    actions = act(jax.random.split(KEY, 8))
    assert (actions == actions[0]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--opponent", "low", "hihg"], "Did you mean 'high'"),
        (["--opponent", "low", "low"], "named twice"),
        (["--opponent", "low", "high", "--games", "7"], "must be even"),
        (["--map", "a", "a"], "named twice"),
        (["--map", "a", "b", "c", "--max-steps", "5", "6"], "one for each of 3 maps"),
    ],
)
def test_a_mistake_is_reported_before_any_game(printed, monkeypatch, arguments, message):
    monkeypatch.delattr("jaxenv.training.evaluation.judging.evaluate")
    assert message in printed(*arguments, status=2)


@pytest.mark.parametrize(
    ("trained_on", "board"), [(["basesWorkers4x4", "basesWorkers8x8"], (8, 8)), ("basesWorkers8x8", (4, 4))]
)
def test_a_map_is_padded_if_the_runs_own_were(stored_run, trained_on, board):
    checkpoint = Checkpoint.open(stored_run("microrts", map=trained_on))
    assert RunGame.of(checkpoint, {"map": "basesWorkers4x4"}).env.map_set.shape == board
