"""A run knows the levels of each game by their contents."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from jaxenv.core import registry
from jaxenv.games.drive import convert_scenes
from jaxenv.training import Config
from jaxenv.training.runs.contents import Contents
from jaxenv.training.runs.loading import make_game
from tests.drive.scenes import as_bin, car, scene
from tests.microrts.test_maps import MAP
from tests.training.games import Cues


def write_microrts(folder, name, number):
    (folder / f"{name}.xml").write_text(MAP.replace('hitpoints="6"', f'hitpoints="{number}"'))


def write_nmmo(folder, name, number):
    (folder / name).mkdir(exist_ok=True)
    np.save(folder / name / "map.npy", np.full((32, 32), number))


def write_drive(folder, name, number):
    (folder / f"{name}.bin").write_bytes(as_bin(scene(car(0), car(9 * number))))


def prepared(folder):
    out = folder.with_name(f"prepared {folder.name}")
    convert_scenes(folder, out)
    return str(out)


def without_levels(table: Path):
    return Cues()


NMMO = {"name": "nmmo", "map_center": 16, "map_border": 8, "players": 2}
GAMES = {
    "microrts": (write_microrts, lambda at: {"name": "microrts", "map": sorted(map(str, at.glob("*.xml")))}),
    "nmmo": (write_nmmo, lambda at: {**NMMO, "map": str(at)}),
    "drive": (write_drive, lambda at: {"name": "drive", "scenes": str(at)}),
    "streamed": (write_drive, lambda at: {"name": "drive", "scenes": prepared(at), "pool_size": 2}),
    "without levels": (write_drive, lambda at: {"name": "without levels", "table": str(at)}),
}


@pytest.mark.parametrize("game", GAMES)
def test_each_change_of_the_levels_is_named_and_a_new_place_or_name_is_none(game, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._games, "without levels", without_levels)
    write, options_at = GAMES[game]

    def contents(place, **files):
        (tmp_path / place).mkdir()
        (tmp_path / place / ".DS_Store").write_text(place)
        for name, number in files.items():
            write(tmp_path / place, name, number)
        config = Config(game=options_at(tmp_path / place))
        return Contents.of(config, make_game(config))

    notes = contents("first", a=1, b=2, c=3).as_notes()
    assert contents("moved", x=1, y=2, z=3).change_since(notes) is None
    assert "was edited or replaced" in contents("edited", a=1, b=2, c=4).change_since(notes)
    assert "another order" in contents("renamed", z=1, b=2, c=3).change_since(notes)
    assert "added, so that there are 4 and not 3" in contents("more", a=1, b=2, c=3, d=4).change_since(notes)
    assert "removed, so that there are 2 and not 3" in contents("fewer", a=1, b=2).change_since(notes)


@pytest.mark.parametrize(
    ("game", "options", "digest"),
    [
        ("microrts", {}, "22b2dc4f"),
        ("nmmo", {}, "77d5dc7c"),
        ("drive", {"physics": "original"}, "075d2f2c"),
        ("drive", {}, "5da57e49"),
        ("prepared", {}, "357d5dfa"),
    ],
)
def test_digests_stay_those_that_stored_checkpoints_hold(game, options, digest, tmp_path):
    """If they change, no run that has been stored with files for levels can be resumed."""
    if game == "prepared":
        shutil.copytree(Path(__file__).parents[1] / "drive" / "prepared" / "format_1", tmp_path / "scenes")
        config = Config(game={"name": "drive", "scenes": str(tmp_path / "scenes")})
    else:
        write, options_at = GAMES[game]
        write(tmp_path, "a", 2)
        config = Config(game=options_at(tmp_path) | options)
    assert Contents.of(config, make_game(config)).as_notes()["levels"]["each"] == digest
