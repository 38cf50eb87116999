import dataclasses

import numpy as np
import pytest

import jaxenv
from jaxenv.games.nmmo import Material
from tests.nmmo.worlds import OPTIONS


def with_map(source):
    return jaxenv.make("nmmo", **{**OPTIONS, "map": source})


def test_a_preset_changes_defaults_and_given_options_win():
    env = jaxenv.make("nmmo", preset="competition2022", players=16, exclusive_tiles=False)
    assert (env.teams, env.friendly_fire, env.exclusive_tiles) == ((0,) * 8 + (1,) * 8, False, False)
    assert jaxenv.make("nmmo", **env.portable_options()) == dataclasses.replace(env, map="generated")


def test_a_system_takes_those_that_need_it_along():
    assert jaxenv.make("nmmo", disabled=["item"]).disabled == ("item", "equipment", "profession", "exchange")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "competition"}, "Did you mean 'competition2022'"),
        ({"disabled": ["npcs"]}, "Did you mean 'npc'"),
        ({"reward": "survive"}, "Did you mean 'survival'"),
        ({"team_size": 7}, "whole teams of 7"),
        ({"players": 10**6}, "players must be an integer from 1 to 2048"),
        ({"max_steps": 10**5}, "max_steps must be an integer from 1 to 32767"),
        ({"herb_regrowth": 2}, "herb_regrowth must be a finite number from 0 up to 1"),
        ({"level_thresholds": [0, 5, 5]}, "must rise from 0"),
        ({"base_damage": [1, 2]}, "one for each of the three styles"),
        ({"map_border": 7}, "must exceed vision"),
        ({"observe_fog": True}, "needs a fog_onset"),
        ({"map": "generated:99999999"}, "The number of maps must be"),
        ({"map": 3}, "map must be"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("nmmo", **options)


def test_fixed_maps_keep_their_resources():
    first, second = (
        jaxenv.make("nmmo", **OPTIONS, redraw_resources=False).params.levels.stacked for _ in range(2)
    )
    assert not first.is_bare
    assert np.array_equal(first.tiles, second.tiles)
    assert (first.tiles == Material.HERB).sum(axis=(1, 2)).tolist() == [4, 4]


def test_the_originals_folder_of_maps_loads_in_numeric_order(tmp_path):
    for number, dtype in ((10, ">i2"), (2, np.int64), (1, float)):
        (tmp_path / f"map{number}").mkdir()
        np.save(tmp_path / f"map{number}" / "map.npy", np.full((32, 32), number, dtype, order="F"))
    assert with_map(tmp_path).params.levels.stacked.tiles[:, 0, 0].tolist() == [1, 2, 10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.ones((31, 32)), r"its shape is \(31, 32\)"),
        (np.eye(32) * 16, "row 0, column 0 is 16"),
        (np.full((32, 32), "2"), "numbers of materials"),
        (np.full((32, 32), None), "not a whole .npy file"),
        (b"", "not a whole .npy file"),
        (None, "cannot read the map"),
    ],
)
def test_a_bad_map_names_the_file_and_the_cause(tmp_path, content, message):
    path = tmp_path / "bad.npy"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        np.save(path, content)
    with pytest.raises(ValueError, match=f"bad.npy: .*{message}"):
        with_map(path)
