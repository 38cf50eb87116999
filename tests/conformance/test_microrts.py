import csv
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.compat.microrts import MicroRTSGridModeVecEnv
from jaxenv.training import play_matches
from tests.conformance import microrts_gridnet, microrts_trace
from tests.conformance.microrts_recorded_games import SIMPLE_BOTS, of_one_kind, read_games, replay_and_compare
from tests.conformance.microrts_results import BOTS, assert_results_agree
from tests.helpers import KEY
from tests.marks import long_case

REFERENCE = os.environ.get("JAXENV_REFERENCE")
FOLDER = Path(REFERENCE or "unset", "microrts")
TRACES, BOT_GAMES = sorted(FOLDER.glob("traces/*.npz")), sorted(FOLDER.glob("bot_games/*.jsonl.gz"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings"),
]


def needs(name):
    return pytest.mark.skipif(not (FOLDER / name).exists(), reason=f"the recordings have no {name}")


def self_play_of_each_kind():
    """The drop-in holds no rules, so one recording serves for each way of making it.

    A cycle of maps only adds to what it does, so the kinds without one are not played in every run.
    """
    kinds = {}
    for path in TRACES:
        with np.load(path) as trace:
            meta = json.loads(str(trace["meta"]))
        settings = meta["env"]
        if not settings["num_bot_envs"]:
            kind = settings["partial_obs"], bool(settings.get("cycle_maps")), meta["games"] > 1
            is_square = meta["width"] == meta["height"]  # which would hide a swap of x and y
            kinds.setdefault(kind, []).append((is_square, path))
    for (_, has_cycle, _), recordings in kinds.items():
        _, path = min(recordings)
        yield path if has_cycle else long_case(path)


def test_recordings_are_found():
    assert TRACES, f"nothing matches {FOLDER}/traces/*.npz"


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_trace_replays_exactly(path):
    """Each size of board compiles anew, so a recording is padded to a shared size where it can be."""
    if microrts_trace.can_share_code(path):
        microrts_trace.replay_with_shared_code(path)
    else:
        microrts_trace.replay_and_compare(path)


@pytest.mark.long
@pytest.mark.parametrize("path", [*filter(microrts_trace.can_share_code, TRACES)], ids=lambda path: path.stem)
def test_a_recording_replays_exactly_without_padding(path):
    microrts_trace.replay_and_compare(path)


@pytest.mark.parametrize("path", [*self_play_of_each_kind()], ids=lambda path: path.stem)
def test_self_play_recording_replays_through_the_drop_in(path, tmp_path):
    microrts_trace.replay_through_drop_in(path, tmp_path)


@pytest.mark.parametrize("impl", ["jax", long_case("warp")])
@pytest.mark.parametrize("fog", ["off", "stale"])
@pytest.mark.parametrize("small", [True, False], ids=["small_maps", "large_maps"])
def test_bot_games_are_reproduced_action_for_action(small, fog, impl):
    games = [game for path in BOT_GAMES for game in read_games(path)]
    replay_and_compare(of_one_kind(games, small=small, fog=fog != "off"), SIMPLE_BOTS, fog=fog, impl=impl)


@needs("unit_types.json")
def test_the_drop_in_has_the_originals_unit_table():
    assert MicroRTSGridModeVecEnv(2, 0).utt == json.loads((FOLDER / "unit_types.json").read_text())


def recorded_results():
    if not (FOLDER / "bot_results.csv").exists():
        return []
    with (FOLDER / "bot_results.csv").open(newline="") as file:
        return [row for row in csv.DictReader(file) if {row["p0"], row["p1"]} <= BOTS.keys()]


@pytest.mark.parametrize("map_name", sorted({row["map"] for row in recorded_results()}))
@pytest.mark.long
def test_results_between_bots_agree(map_name):
    rows = [row for row in recorded_results() if row["map"] == map_name]
    assert_results_agree(jaxenv.make("microrts", map=map_name), rows, BOTS)


@needs("policy")
def test_the_ported_network_gives_the_originals_outputs():
    with np.load(FOLDER / "policy" / "gridnet_check.npz") as check:
        weights = microrts_gridnet.load_weights(FOLDER / "policy" / "gridnet_weights.npz")
        logits, value = jax.jit(microrts_gridnet.GridNet().apply)(weights, check["obs"])
        np.testing.assert_allclose(
            logits.reshape(check["logits"].shape), check["logits"], rtol=1e-4, atol=1e-3
        )
        np.testing.assert_allclose(value, check["value"], rtol=1e-4, atol=1e-3)


@needs("policy")
@pytest.mark.long
def test_the_originals_trained_network_wins_here_as_it_does_there():
    # The mean and standard deviation of the length of 20 games in the original, all of them wins.
    original = {"random_biased": (710, 127), "worker_rush": (790, 53), "light_rush": (968, 165)}
    policy = microrts_gridnet.GridNetPolicy(str(FOLDER / "policy" / "gridnet_weights.npz"))
    results = play_matches(jaxenv.make("microrts"), [policy, *original], [(0, 1), (0, 2), (0, 3)], 20, KEY)
    for (mean, deviation), outcome, length in zip(
        original.values(), results.outcome, results.length, strict=True
    ):
        won = length[outcome > 0]
        assert len(won) >= 18
        assert abs(won.mean() - mean) < 3 * np.sqrt(deviation**2 / 20 + won.var() / len(won))
