import os
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenv
from jaxenv.games.microrts import BUILT_IN_MAPS, Level, RandomMaps, Unit, UnitType, load_map, parse_map
from jaxenv.games.microrts.levels.built_in import bases_workers
from jaxenv.games.microrts.levels.map_files import MAX_BYTES
from tests.helpers import KEY, assert_trees_equal

MAP = """\
<rts.PhysicalGameState width="3" height="2">
  <terrain>001100</terrain>
  <players>
    <rts.Player ID="0" resources="5"></rts.Player>
    <rts.Player ID="1" resources="7"></rts.Player>
  </players>
  <units>
    <rts.units.Unit type="Base" ID="4" player="1" x="2" y="1" resources="0" hitpoints="6"></rts.units.Unit>
    <rts.units.Unit type="Resource" ID="5" player="-1" x="0" y="0" resources="230" hitpoints="1"/>
    <rts.units.Unit type="Worker" ID="6" player="0" x="1" y="0" resources="1" hitpoints="1"></rts.units.Unit>
  </units>
</rts.PhysicalGameState>
"""


def test_a_map_file_equals_the_map_built_in_code():
    units = [
        Unit("Base", 2, 1, 1, hp=6),
        Unit(UnitType.RESOURCE, 0, 0, resources=230, hp=1),
        Unit("worker", 1, 0, 0, 1, 1),
    ]
    level = parse_map(MAP)
    assert_trees_equal(level, Level.build(3, 2, units, walls=[[0, 0, 1], [1, 0, 0]], stock=(5, 7)))
    assert (level.unit_type.tolist(), level.owner.tolist()) == (
        [[0, 3, -1], [-1, -1, 1]],
        [[-1, 0, -1], [-1, -1, 1]],
    )
    assert (level.age.tolist(), level.size.tolist()) == ([[1, 2, 0], [0, 0, 0]], [3, 2])


SAVED_AS = {
    "windows": MAP.replace("\n", "\r\n").encode(),
    "byte-order mark": MAP.encode("utf-8-sig"),
    "utf-16": MAP.encode("utf-16"),
    "declaration": f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<!-- caf\xe9 -->\n{MAP}'.encode("latin-1"),
    "one line": "".join(line.strip() for line in MAP.splitlines()).encode(),
    "reindented": MAP.replace("  ", "\t")
    .replace("001100", "\n\t\t001\n\t\t100\n\t")
    .replace('="', ' = " ')
    .encode(),
    "lower case": MAP.lower().encode(),
    "upper case": MAP.upper().encode(),
    "run-length": MAP.replace("001100", "A2B2AA").encode(),
    "type in the tag": MAP.replace('Unit type="Base"', "Base")
    .replace('"6"></rts.units.Unit', '"6"></rts.units.Base')
    .encode(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_map_loads_the_same_however_it_was_saved(form, tmp_path):
    (path := tmp_path / "map.xml").write_bytes(SAVED_AS[form])
    assert_trees_equal(load_map(path), parse_map(MAP))


BROKEN = {
    "truncated or malformed": MAP[:300],
    "no element found": "",
    "Unknown unit type 'Wroker'. Did you mean 'Worker'": MAP.replace("Worker", "Wroker"),
    r"unit 3, at \(0, 0\): two units in one cell": MAP.replace('x="1"', 'x="0"'),
    "off the 3x2 board": MAP.replace('x="2"', 'x="3"'),
    r"at \(-1, 0\): the Worker is off": MAP.replace('x="1"', 'x="-1"'),
    "stands on a wall": MAP.replace("001100", "011100"),
    "terrain has a length of 5 cells, but 3x2 needs 6": MAP.replace("001100", "00110"),
    "terrain has a length of 999999999 cells": MAP.replace("001100", "A999999999"),
    "terrain holds '2'": MAP.replace("001100", "001200"),
    "width must be an integer from 1 to 128": MAP.replace('width="3"', 'width="129"'),
    "x of <rts.units.Unit> must be a whole number, not '1.5'": MAP.replace('x="1"', 'x="1.5"'),
    "has no hitpoints": MAP.replace('hitpoints="6"', ""),
    "has the attribute x twice": MAP.replace('x="1"', 'x="1" X="2"'),
    "hitpoints must be an integer from 1": MAP.replace('hitpoints="6"', 'hitpoints="0"'),
    "resources must be an integer from 0 to 65535": MAP.replace("230", "70000"),
    "a Base's player": MAP.replace('player="1"', 'player="2"'),
    "two units have the ID 4": MAP.replace('ID="5"', 'ID="4"'),
    "exactly two players": MAP.replace('Player ID="1"', 'Player ID="0"'),
    "must hold one <units>": MAP.replace("units>", "things>"),
    "XML entities": '<!DOCTYPE m [<!ENTITY a "0000"><!ENTITY b "&a;&a;&a;">]>' + MAP.replace("001100", "&b;"),
    "too large": MAP + " " * MAX_BYTES,
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_bad_map_names_the_file_and_the_cause(cause, tmp_path):
    (path := tmp_path / "bad.xml").write_text(BROKEN[cause])
    with pytest.raises(ValueError, match=f"bad.xml: .*{cause}"):
        jaxenv.make("microrts", map=path)


@settings(max_examples=300)
@given(
    st.integers(0, len(MAP)),
    st.integers(0, 12),
    st.binary(max_size=4) | st.text('0123456789-"<>/AB ', max_size=4).map(str.encode),
)
def test_a_damaged_map_loads_or_gives_a_value_error(start, length, junk):
    try:
        message = (
            f"fuzz: {parse_map(MAP.encode()[:start] + junk + MAP.encode()[start + length :], 'fuzz').size}"
        )
    except ValueError as error:
        message = str(error)
    assert message.startswith("fuzz: ")


def test_a_missing_map_is_named():
    with pytest.raises(ValueError, match="Did you mean 'basesWorkers8x8'"):
        jaxenv.make("microrts", map="baseWorkers8x8")
    with pytest.raises(ValueError, match=r"nowhere\.xml: cannot read the map"):
        jaxenv.make("microrts", map="maps/nowhere.xml")


def test_environments_compare_by_the_content_of_their_maps(tmp_path):
    (path := tmp_path / "map.xml").write_text(MAP)
    first = jaxenv.make("microrts", map=str(path))
    assert first == jaxenv.make("microrts", map=[parse_map(MAP)])
    path.write_text(MAP.replace("230", "231"))
    assert first != jaxenv.make("microrts", map=path)


@pytest.mark.slow
def test_the_largest_map_with_a_unit_in_every_cell_plays():
    units = [Unit("Light", x, y, (x + y) % 2, hp=2) for y in range(128) for x in range(128)]
    env = jaxenv.make("microrts", map=Level.build(128, 128, units), observation="compact")
    state, action = jax.jit(env.begin)(KEY, 0), np.zeros((2, 128, 128, 7), np.int8)
    action[..., 0], action[..., 0::2, 6], action[..., 1::2, 6] = 5, 25, 23
    state, ts = env.step(KEY, state, action)
    assert ts.info["raw_rewards"][:, 4].tolist() == [8192, 8192]
    for _ in range(4):
        state, ts = env.step(KEY, state, action)
    assert not state.units.any()


@pytest.mark.parametrize("name", BUILT_IN_MAPS)
def test_built_in_maps_are_symmetric(name):
    level = bases_workers(name)
    assert name.endswith("x".join(map(str, level.size)))
    assert_fair(level)


@pytest.mark.skipif(
    "JAXENV_REFERENCE" not in os.environ, reason="JAXENV_REFERENCE does not name a folder of maps"
)
def test_the_originals_maps_load_and_equal_the_built_in_ones():
    maps = {
        path.stem: load_map(path) for path in Path(os.environ["JAXENV_REFERENCE"], "microrts").rglob("*.xml")
    }
    env = jaxenv.make("microrts")
    for name in maps.keys() & set(BUILT_IN_MAPS):
        assert_trees_equal(env.start(KEY, maps[name]), env.start(KEY, bases_workers(name)))


def assert_fair(level):
    for plane in (level.walls, level.unit_type, level.carried):
        assert (plane == plane[::-1, ::-1]).all()
    assert ((level.owner == 0) == (level.owner == 1)[::-1, ::-1]).all()
    assert level.stock[0] == level.stock[1]


def walk(level, start):
    """The cells that a unit at `start` can walk to or touch."""
    reached, frontier = {start}, [start]
    while frontier:
        y, x = frontier.pop()
        for cell in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if cell not in reached and 0 <= cell[0] < level.size[1] and 0 <= cell[1] < level.size[0]:
                reached.add(cell)
                frontier += [cell] * bool(level.units[cell] == 0)
    return reached


@pytest.mark.parametrize(
    ("width", "height", "density"), [(6, 6, 0.5), (7, 13, 0.3), (16, 16, 0.15), (24, 9, 0.5)]
)
def test_generated_maps_are_fair_connected_and_varied(width, height, density):
    maps = RandomMaps(width, height, density)
    levels = [jax.device_get(maps.level(level_id)) for level_id in range(60)]
    for level in levels:
        assert_fair(level)
        assert np.bincount(level.unit_type[level.unit_type >= 0]).tolist() == [4, 2, 0, 2]
        (worker,) = np.argwhere((level.unit_type == UnitType.WORKER) & (level.owner == 0)).tolist()
        assert walk(level, tuple(worker)) >= set(
            map(tuple, np.argwhere((level.units == 0) | (level.owner >= 0)).tolist())
        )
    assert len({level.units.tobytes() for level in levels}) > 45
    assert density / 4 < np.mean([level.walls for level in levels]) < density * 1.5


def test_generated_maps_follow_their_seed():
    first, again, other = (RandomMaps(seed=seed).level(3) for seed in (0, 0, 1))
    assert_trees_equal(first, again)
    assert (first.units != other.units).any()
    with pytest.raises(ValueError, match="width must be an integer from 6"):
        jaxenv.make("microrts", map="random4x4")
