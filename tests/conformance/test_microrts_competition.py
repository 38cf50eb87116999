"""CoacAI and Mayari against recordings of the originals. JAXENV_REFERENCE names the folder that has them."""

import csv
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import jaxenv
from jaxenv.training import play_matches
from tests.conformance import microrts_gridnet
from tests.conformance.microrts_recorded_games import (
    COMPETITION_BOTS,
    of_one_kind,
    read_games,
    replay_and_compare,
)
from tests.conformance.microrts_results import BOTS, assert_results_agree
from tests.helpers import KEY

FOLDER = Path(os.environ.get("JAXENV_REFERENCE") or "unset", "microrts")
RESULTS = FOLDER / "competition_results.csv"

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not (FOLDER / "competition_games").is_dir(), reason="JAXENV_REFERENCE has no such games"
    ),
]


@cache
def recorded_games():
    return [game for path in sorted(FOLDER.glob("competition_games/*.jsonl.gz")) for game in read_games(path)]


@pytest.mark.parametrize("impl", ["jax", pytest.param("warp", marks=pytest.mark.long)])
@pytest.mark.parametrize("small", [True, False], ids=["small_maps", "large_maps"])
def test_games_are_reproduced_action_for_action(small, impl):
    replay_and_compare(of_one_kind(recorded_games(), small=small, fog=False), COMPETITION_BOTS, impl=impl)


def recorded_results():
    if not RESULTS.exists():
        return []
    with RESULTS.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.long
@pytest.mark.parametrize("map_name", sorted({row["map"] for row in recorded_results()}))
def test_results_agree_with_the_bots_own_draws(map_name):
    game = jaxenv.make("microrts", map=next(FOLDER.glob(f"maps/**/{map_name}.xml")))
    rows = [row for row in recorded_results() if row["map"] == map_name]
    # Twelve games estimate a spread badly, and on the smallest map more of them cost little.
    games = 120 if map_name == "basesWorkers8x8" else 12
    assert_results_agree(game, rows, BOTS | COMPETITION_BOTS, games)


@pytest.mark.long
@pytest.mark.skipif(not (FOLDER / "policy").is_dir(), reason="the recordings have no trained network")
def test_the_originals_trained_network_beats_coac_here_as_it_does_there():
    mean, deviation = 1139, 218  # of the length of 20 games in the original, all of them wins
    policy = microrts_gridnet.GridNetPolicy(str(FOLDER / "policy" / "gridnet_weights.npz"))
    results = play_matches(jaxenv.make("microrts"), [policy, "coac"], [(0, 1)], 20, KEY)
    won = results.length[results.outcome > 0]
    assert len(won) >= 18
    assert abs(won.mean() - mean) < 3 * np.sqrt(deviation**2 / 20 + won.var() / len(won))
