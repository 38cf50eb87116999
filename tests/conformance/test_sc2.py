import gzip
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.compat import pysc2
from jaxenv.games.sc2 import Kind
from jaxenv.games.sc2.config import STATS
from jaxenv.games.sc2.observation import layers
from tests.helpers import KEY
from tests.oracles.significance import MOST_STANDARD_ERRORS, standard_errors_apart
from tests.sc2.games import Game
from tests.sc2.published import play
from tests.sc2.specs import described

REFERENCE = os.environ.get("JAXENV_REFERENCE")
FOLDER = Path(REFERENCE or "unset", "sc2")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings"),
]


def episodes(name):
    return json.loads(gzip.decompress((FOLDER / "recorded" / f"{name}.json.gz").read_bytes()))


def player(entry):
    race = pysc2.Race[entry["race"]]
    return (
        pysc2.Bot(race, pysc2.Difficulty[entry["difficulty"]])
        if entry["type"] == "Bot"
        else pysc2.Agent(race)
    )


@pytest.mark.parametrize("path", sorted(FOLDER.glob("specs/*.json")), ids=lambda path: path.stem)
def test_the_mock_gives_the_recorded_specs_and_observation(path):
    recorded = json.loads(path.read_bytes())
    given = recorded["constructor"]
    ours = described(
        pysc2.SC2TestEnv(
            map_name=given["map_name"],
            players=given["players"] and [player(entry) for entry in given["players"]],
            agent_interface_format=[
                pysc2.parse_agent_interface_format(**each) for each in given["agent_interface_format"]
            ],
        )
    )
    assert ours["action_spec"] == recorded["action_spec"]
    assert json.dumps(ours["observation_spec"]) == json.dumps(recorded["observation_spec"])
    for mine, theirs in zip(ours["mock_reset_observation"], recorded["mock_reset_observation"], strict=True):
        assert list(mine) == list(theirs)
        assert {key: {name: mine[key][name] for name in entry} for key, entry in theirs.items()} == theirs


@pytest.mark.parametrize("path", sorted(FOLDER.glob("recorded/*_obs_*.npz")), ids=lambda path: path.stem)
def test_a_recorded_frame_is_drawn_exactly(path):
    """A recording has each unit's pixel. That fixes an odd disc, and only the map's fields are even."""
    frame = np.load(path)
    shown = {"screen_layers": ("unit_density", "visibility_map"), "minimap_layers": "camera"}
    env = jaxenv.make("sc2", map="BuildMarines", screen=84, minimap=64, **shown)
    state = jax.jit(env.begin)(KEY, 0)
    units, screen = jax.tree.map(np.array, state.units), env.interface.screen(state)
    fields = {tuple(map(int, screen.pixel(units.x[at], units.y[at]))): at for at in range(-8, 0)}
    movers, buildings = iter(range(env.scenario.own)), iter(range(env.scenario.own, env.scenario.size - 8))
    units.kind[:] = Kind.NONE
    for unit_type, *pixel in frame["feature_units"][:, [0, 12, 13]].tolist():
        kind = STATS.unit_type.tolist().index(unit_type)
        if kind == Kind.MINERAL_FIELD:
            units.kind[fields[tuple(pixel)]] = kind
        else:
            slot = next(buildings if STATS.width[kind] else movers)
            units.kind[slot], units.x[slot], units.y[slot] = kind, *screen.world(*pixel)

    obs = jax.jit(env.observe)(state.replace(units=units))
    theirs = frame["feature_screen"][[list(layers.SCREEN).index(name) for name in shown["screen_layers"]]]
    np.testing.assert_array_equal(obs["feature_screen"][0], theirs)
    np.testing.assert_array_equal(obs["feature_minimap"][0, 0], frame["feature_minimap"][3])


def test_marines_that_follow_the_recorded_commands_take_the_recorded_shards():
    """Over the first 200 loops, from starts that are known to a cell."""
    agreeing, delays = [], []
    for episode in episodes("collect_mineral_shards"):
        first = [unit for unit in episode["units"] if unit["born"] == 0]
        game = Game("CollectMineralShards", screen=1008, screen_layers=(), minimap_layers=()).select(0, 1)
        game.only({slot: np.add(unit["cell"], 0.5) for slot, unit in enumerate(first)})
        commands, gone_at = {loop: point for loop, *point in episode["move_targets"]}, np.full(20, np.inf)
        for loop in range(0, 200, 2):
            if loop in commands:
                game.order("Move", *commands[loop])
            gone_at = np.minimum(
                gone_at, np.where(game.wait(2).units.kind[2:] == Kind.NONE, loop + 1.5, np.inf)
            )
        theirs = np.array([unit.get("died", np.inf) for unit in first[2:]])
        agreeing += list((gone_at < 200) == (theirs < 200))
        both = (gone_at < 200) & (theirs < 200)
        delays += list(theirs[both] - gone_at[both])
    assert np.mean(agreeing) >= 0.94
    assert abs(np.median(delays)) <= 2


def test_random_play_against_roaches_scores_and_lasts_as_recorded():
    ours, theirs = play("DefeatRoaches", "random", 300, max_units=16), episodes("defeat_roaches")
    for name, mine in (("score", ours.episode_return), ("loops", 8 * ours.length)):
        assert standard_errors_apart(mine, np.array([each[name] for each in theirs])) < MOST_STANDARD_ERRORS
