import json
import os
import re
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.nmmo import Kind, competition_score
from jaxenv.games.nmmo.levels.heights import height_field
from tests.conformance.nmmo_trace import assert_replays
from tests.helpers import KEY
from tests.nmmo.statistics import SETTINGS, play

REFERENCE = os.environ.get("JAXENV_REFERENCE")
FOLDER = Path(REFERENCE or "unset", "nmmo")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings"),
]

TRACES = sorted(FOLDER.glob("traces/*.npz"))


def recorded(setting):
    return json.loads((FOLDER / "stats.json").read_bytes())[setting]


def assert_ranges_overlap(ours, theirs, name):
    assert np.min(ours) <= np.max(theirs), f"{name}: {ours} is above {theirs}"
    assert np.max(ours) >= np.min(theirs), f"{name}: {ours} is below {theirs}"


def test_recordings_are_found():
    assert TRACES, f"nothing matches {FOLDER}/traces/*.npz"


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_trace_replays(path):
    assert_replays(path)


def test_height_fields_are_the_originals():
    with np.load(FOLDER / "heights.npz") as fields:
        assert fields.files
        for name, expected in fields.items():
            index, count = map(int, re.findall(r"\d+", name))
            np.testing.assert_array_equal(
                height_field(128, 16, index + 1, np.logspace(-2, 0, count)[index]), expected
            )


def test_the_scorer_gives_the_recorded_scores():
    for episode in recorded("competition_2022"):
        column = {name: [team[name] for team in episode["teams"]] for name in episode["teams"][0]}
        score = competition_score(column["time_alive"], column["defeats"], column["profession"])
        np.testing.assert_allclose(
            score, [column[f"{name}_score"] for name in ("alive", "defeat", "total")], 1e-6
        )


def test_maps_and_first_npcs_are_as_the_originals():
    env, episodes = jaxenv.make("nmmo"), [each for setting in SETTINGS for each in recorded(setting)]
    states = jax.jit(jax.vmap(lambda key, params: env.begin(key, 0, params), (0, None)))(
        jax.random.split(KEY, 48), env.params
    )
    counts = np.array(
        [np.bincount(tiles[16:145, 16:145].ravel(), minlength=16) for tiles in np.asarray(states.tiles)]
    )
    expected = np.array([each["tile_counts"] for each in episodes])
    assert (expected.min(axis=0) <= counts.mean(axis=0)).all()
    assert (counts.mean(axis=0) <= expected.max(axis=0)).all()

    alive, kinds = np.asarray(states.npcs.alive), np.asarray(states.npcs.kind)
    assert_ranges_overlap(
        alive.sum(axis=1).mean(), [each["npcs_first_ticks"][0] for each in episodes], "NPCs"
    )
    shares = np.array([each["npcs_at_tick_10"]["type"] for each in episodes]) / 128
    for kind, recorded_shares in zip(list(Kind)[1:], shares.T, strict=True):
        assert_ranges_overlap((kinds[alive] == kind).mean(), recorded_shares, kind.name)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.long
def test_whole_episodes_fall_in_the_originals_ranges(setting):
    """Four recorded episodes give only a range. `tests.oracles.nmmo_statistics` compares means."""
    ours = play(setting, episodes=8)
    figures = {
        "mean_lifetime": lambda each: each["mean_lifetime"],
        **{
            f"alive_at_{tick}": lambda each, tick=tick: each["alive_at"][str(tick)] for tick in (30, 128, 512)
        },
        "players_killed_by_players": lambda each: each["deaths"]["player"],
        "players_killed_by_npcs": lambda each: each["deaths"]["npc"],
        "starved": lambda each: each["deaths"]["food_or_water"],
        "killed_by_fog": lambda each: each["deaths"]["fog"],
    }
    for name, figure in figures.items():
        assert_ranges_overlap(ours[name], [figure(each) for each in recorded(setting)], name)
