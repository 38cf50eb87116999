"""Reading and checking scenarios, and the room that they get. Nothing here is compiled."""

import dataclasses
import json
import re

import numpy as np
import pytest

import jaxenv
from jaxenv.games.sc2 import Kind, Scenario, Score, UnitGroup, Wave, load_scenario
from tests.helpers import assert_trees_equal

FILE = """\
board = [30, 20]
seconds = 60

[[units]]
type = "marine"
count = 5
at = [4, 10]

[[units]]
type = "command_center"
at = [10, 10]

[[waves]]
after = 20
repeat = true

[[waves.units]]
type = "zergling"
count = 3
player = 2
within = [[25, 2], [29, 18]]
attack = [10, 10]

[score]
kill = { zergling = 2 }
loss = -1
"""
ZERGLINGS = UnitGroup("zergling", 3, player=2, within=((25, 2), (29, 18)), attack=(10, 10))
IN_CODE = Scenario(
    board=(30, 20),
    seconds=60,
    units=[
        UnitGroup(Kind.MARINE, np.int64(5), at=np.array([4, 10])),
        UnitGroup("CommandCenter", at=(10, 10)),
    ],
    waves=[Wave([ZERGLINGS], after=20, repeat=True)],
    score=Score(kill={Kind.ZERGLING: 2}, loss=-1),
)


def marines(count, **rest):
    return Scenario(units=[UnitGroup("marine", count, at=(2, 2))], **rest)


def levels_of(source, **options):
    return jaxenv.make("sc2", map=source, **options).make_params().levels


@pytest.fixture
def saved(tmp_path):
    def save(content, name="siege.toml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        FILE,
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.upper().replace("TRUE", "true"),
        FILE.replace('"marine"', '" Marine "').replace("command_center", "Command Center"),
        FILE.replace("count = 5", "count = 5.0").replace("seconds = 60", 'seconds = "60"'),
    ],
    ids=["clean", "windows", "capitals", "spaces", "numbers"],
)
def test_a_file_as_people_save_it_is_the_same_level_as_the_code(saved, content):
    assert_trees_equal(levels_of(saved(content)), levels_of(IN_CODE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"marine"', '"marien"', "units #1: Unknown unit type 'marien'. Did you mean 'marine'?"),
        ('"zergling"', '"zealot"', "waves #1, units #1: Unknown unit type 'zealot'"),
        ("{ zergling", "{ zerg", "score: kill: Unknown unit type 'zerg'"),
        ("{ zergling", "{ shard", "score: kill: that cannot happen to a shard"),
        ("zergling = 2", "zergling = 0.5", "score, kill, zergling: it should be a valid integer"),
        ("[4, 10]", "[31, 10]", "units #1: the marine at (31, 10) is off the board, which runs from (0, 0)"),
        ("[4, 10]", "[4, -0.5]", "units #1: the marine at (4, -0.5) is off the board"),
        ("at = [10, 10]", "at = [2, 10]", "units #2: the command_center at (2, 10), with its footprint of 5"),
        ("[29, 18]", "[29, 21]", "waves #1, units #1: for the zergling, the corner (29, 21) is off the"),
        (
            "attack = [10, 10]",
            "attack = [40, 1]",
            "waves #1, units #1: for the zergling, the point to attack",
        ),
        ("[4, 10]", "[4]", "units #1: at must be [x, y]"),
        ("[4, 10]", "[4, nan]", "units #1: at must be [x, y]"),
        ("at = [4, 10]", "", "units #1: the marine needs either at"),
        ('type = "marine"', "", "units #1: the key type is missing"),
        ("count = 5", "cuont = 5", "units #1: Unknown key 'cuont'. Did you mean 'count'?"),
        ("loss = -1", "seconds = 5", "score: Unknown key 'seconds'"),
        ("count = 5", "count = 5\nCount = 6", "count is given twice"),
        ("count = 5", "count = 0", "units #1: count must be an integer from 1"),
        ("count = 5", 'count = "five"', "units #1, count: it should be a valid integer"),
        (
            "count = 5",
            "count = 257",
            "units #1: this makes 257 units of player 1, and there can be at most 256",
        ),
        ("after = 20", "after = 0.5", "waves #1, units #1: this may make 360 units of player 2"),
        ("after = 20", "after = 0", "waves #1: after must be a finite number from"),
        ("after = 20", "", "waves #1: it waits for the board to be cleared, but no enemy or pickup comes"),
        ("player = 2", "player = 0", "waves #1, units #1: player must be an integer from 1 to 2, not 0"),
        ("[30, 20]", "[65, 20]", "board: the width must be an integer from 4 to 64, not 65"),
        (
            "seconds = 60",
            "players = 2",
            "units #2: only player 1 of a scenario for one player has an economy",
        ),
        (
            '"marine"\ncount = 5\nat = [4, 10]',
            '"barracks"\nat = [8, 9]',
            "units #2: the command_center overlaps",
        ),
        ("[[waves]]", "[waves]", "waves: it must be a list of tables"),
        ("board = [30, 20]", "board = [30, 20", "not valid TOML"),
    ],
)
def test_an_error_names_the_file_the_entry_and_the_cause(saved, old, new, message):
    path = saved(FILE.replace(old, new))
    with pytest.raises(ValueError, match=re.escape(f"{path}: {message}")):
        jaxenv.make("sc2", map=[IN_CODE, path] if "players" not in new else path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FILE.encode("utf-16"), "not UTF-8"),
        (b"#" * (2**20 + 1), "too large"),
        (b"", "the key units is missing"),
    ],
    ids=["utf-16", "large", "empty"],
)
def test_a_file_that_holds_no_scenario_says_why(saved, content, message):
    with pytest.raises(ValueError, match=f"siege.toml: {message}"):
        load_scenario(saved(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"map": IN_CODE, "max_units": 4},
            "The scenario: units #1: this makes 5 units of player 1, and max_units is 4",
        ),
        ({"map": [IN_CODE, marines(0)]}, "Map #2: units #1: count must"),
        ({"map": marines(1, name="duel", players=2)}, "Scenario 'duel': units: player 2 has nothing"),
        ({"map": [IN_CODE, "MirrorMatch"]}, "MirrorMatch: players: it is for 2, and Map #1 for 1"),
        ({"map": ["DefeatRoaches", IN_CODE]}, "DefeatRoaches has rules of its own"),
        ({"map": "MirorMatch"}, "Unknown map 'MirorMatch'. Did you mean 'MirrorMatch'?"),
        ({"map": "lost.toml"}, "lost.toml: cannot read the scenario"),
        ({"map": "blank:own=1"}, "A blank scenario needs"),
        ({"map": 7}, "map must be a name, a path, a Scenario or a list of them"),
    ],
)
def test_a_map_that_cannot_be_played_is_refused(options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        jaxenv.make("sc2", **options)


def test_the_rows_hold_all_that_can_be_on_the_board_at_once():
    def rows(source, **options):
        layout = jaxenv.make("sc2", map=source, **options).scenario
        return layout.own, layout.enemies, layout.buildings

    assert rows(IN_CODE) == (5, 9, 1)
    assert rows(IN_CODE, seconds=100) == (5, 15, 1)
    assert rows(IN_CODE, max_units=6) == (6, 6, 1)
    assert rows(dataclasses.replace(IN_CODE, minerals=50)) == (69, 9, 21)
    one_after_another = dataclasses.replace(IN_CODE, waves=[Wave([ZERGLINGS], after=1), Wave([ZERGLINGS])])
    assert rows([one_after_another, marines(7)]) == (7, 3, 1)
    assert rows("MarinesVsRoaches") == (9, 9, 0)


def test_a_folder_is_a_pool_and_lasts_as_long_as_its_longest_scenario(saved, tmp_path):
    saved(FILE.replace("seconds = 60", "seconds = 90"), "b.TOML")
    saved(FILE, "a.toml")
    saved("not a scenario", "notes.txt")
    env = jaxenv.make("sc2", map=tmp_path)
    assert (env.make_params().levels.stacked.loops.tolist(), env.max_steps) == ([960, 1440], 180)
    assert [name for name, _ in env.level_catalog.inventory()] == [
        str(tmp_path / "a.toml"),
        str(tmp_path / "b.TOML"),
    ]


def test_a_scenario_is_known_in_any_pool_and_a_part_of_a_pool_keeps_its_specs():
    pool = jaxenv.make("sc2", map=[IN_CODE, marines(2)], action_space="raw").level_catalog
    alone = jaxenv.make("sc2", map=marines(2, name="renamed"), action_space="raw").level_catalog
    assert pool.shared_with(alone).tolist() == [False, True]
    assert alone.game.action_spec != pool.game.action_spec
    assert pool.only([1]).action_spec == alone.padded_like(pool).action_spec == pool.game.action_spec


@pytest.mark.parametrize("source", [IN_CODE, "MarinesVsSwarm"], ids=["own", "battle"])
def test_the_portable_options_need_no_file_and_give_the_same_shapes(source):
    env = jaxenv.make("sc2", map=source, max_units=20)
    portable = jaxenv.make("sc2", **json.loads(json.dumps(env.portable_options())))
    assert (portable.scenario, portable.max_steps) == (env.scenario, env.max_steps)
    assert_trees_equal(portable.level_of(source), env.level_of(source))


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        (marines(6), "units #1: this makes 6 units of player 1, and the game has room for 5"),
        (marines(1, board=(31, 20)), "width: it needs 31, and the game has room for 30"),
        (marines(1, fog=True), "fog: the game has none"),
        ("MirrorMatch", "players: it is for 2, and the game for 1"),
    ],
)
def test_a_further_level_must_fit_the_game(scenario, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("sc2", map=IN_CODE).level_of(scenario)
