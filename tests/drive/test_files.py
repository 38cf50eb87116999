import contextlib
import gzip
import json
import re
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenv
from jaxenv.cli.main import main
from jaxenv.games.drive import ObjectType, RoadType, Scene, convert_scenes, generate_scene, load_scene
from jaxenv.games.drive.levels import scene_files
from jaxenv.games.drive.levels.bin_scenes import parse_bin
from jaxenv.games.drive.levels.json_scenes import parse_json
from jaxenv.games.drive.levels.polylines import thinned
from tests.drive.scenes import as_bin, as_json, assert_scenes_equal, car, line, parked
from tests.helpers import assert_trees_equal

ROADS = [
    (RoadType.LANE, line((0, 0), (40, 0), 5)),
    (RoadType.LINE, line((0, 2), (40, 2))),
    (RoadType.EDGE, line((0, -3), (40, -3))),
    (RoadType.FEATURE, [(5, 5)]),
]
SCENE = Scene.build(
    np.array([parked(9, 1, id=4, expert=True), car(0, speed=2, valid=slice(0, 50))]),
    ROADS,
    sdc=1,
    tracks_to_predict=[0],
)
TEXT, BINARY = json.dumps(as_json(SCENE), indent=1), as_bin(SCENE)
STORED = Path(__file__).parent / "prepared" / "format_1"


def edited(change):
    document = as_json(SCENE)
    change(document)
    return json.dumps(document).encode()


def with_word(index, value, code="<i"):
    return BINARY[: 4 * index] + struct.pack(code, value) + BINARY[4 * index + 4 :]


def written(folder, name, content):
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    return folder / name


SAVED_FORMS = {
    "plain.json": TEXT.encode(),
    "packed.json.gz": gzip.compress(TEXT.encode()),
    "scene.bin": BINARY,
    "WINDOWS.JSON": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell.json": TEXT.encode("utf-16"),
    "capitals.json": re.sub(r'"\w+"', lambda word: word[0].upper(), TEXT).encode(),
    "spaces.json": TEXT.replace('"lane"', '" Lane "').replace('"width"', '"width "').encode(),
    "editor.json": edited(lambda document: [road.update(map_element_id=0) for road in document["roads"]]),
    "codes_only.json": edited(lambda document: [road.pop("type") for road in document["roads"]]),
    "unknown_road.json": edited(
        lambda document: document["roads"].append({"map_element_id": -1, "geometry": [{}]})
    ),
    "no_lights.json": edited(lambda document: document.update(tl_states=[])),
    "stray_headings.json": edited(lambda document: document["objects"][0]["heading"].extend([1.0] * 9)),
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_gives_the_same_scene(name, tmp_path):
    assert_scenes_equal(load_scene(written(tmp_path, name, SAVED_FORMS[name])), SCENE)


def test_what_is_missing_is_zero_and_an_unset_type_is_other():
    short = {"type": "unset", "length": 1, "position": [{"x": 3}], "valid": [True]}
    record = parse_json(edited(lambda document: document["objects"].append(short))).objects[-1]
    assert (record["type"], record["valid"].sum(), record["position"].sum()) == (ObjectType.OTHER, 1, 3)


def test_thinning_drops_points_in_line_up_to_a_longest_segment():
    assert [x for x, _ in thinned(line((0, 0), (32, 0), 33).tolist())] == [0, 8, 16, 24, 32]
    zigzag = [(x, x % 2) for x in range(20)]
    assert thinned(zigzag) == zigzag
    assert len(thinned(line((0, 0), (9, 0), 10).tolist())) == 10


def test_centring_moves_all_but_the_marks_of_invalid_samples():
    centred = SCENE.centred()
    places = np.concatenate([SCENE.objects["position"][SCENE.objects["valid"]], SCENE.points])
    np.testing.assert_allclose(centred.centre, places.mean(axis=0), atol=1e-4)
    np.testing.assert_array_equal(centred.objects["goal"], SCENE.objects["goal"] - centred.centre)
    assert set(centred.objects["position"][1, 50:].ravel()) == {-10_000}


BAD_FILES = {
    "cut.bin": (BINARY[:-30], "truncated"),
    "header.bin": (BINARY[:6], "truncated"),
    "empty.bin": (b"", "truncated"),
    "longer.bin": (BINARY + b"\0", "1 bytes follow"),
    "older.bin": (as_bin(SCENE, older=True), "older .bin layout"),
    "newer.bin": (np.array([20, 300, 4, 6, 0, 1, 91], "<i4").tobytes() + BINARY[60:], "PufferDrive 3.0"),
    "objects.bin": (with_word(3, 2**31 - 1), "count of 2,147,483,647 objects exceeds the file"),
    "roads.bin": (with_word(4, -1), "count of -1 roads exceeds the file"),
    "samples.bin": (with_word(8, 10**6), "count of 1,000,000 points in object 0 exceeds the file"),
    "nan.bin": (with_word(9, np.nan, "<f"), "position of object 0 is NaN"),
    "nan.json": (
        edited(lambda document: document["roads"][2]["geometry"][1].update(y=np.nan)),
        "road 2 is NaN",
    ),
    "huge.json": (
        edited(lambda document: document["objects"][1]["goalPosition"].update(x=1e300)),
        "goal of object 1",
    ),
    "wide.json": (
        edited(lambda document: document["roads"][0]["geometry"][0].update(x=9e4)),
        "the limit is 5,000",
    ),
    "flat.json": (edited(lambda document: document["objects"][1].update(length=0)), "length of object 1"),
    "no_road.json": (edited(lambda document: document.update(roads=document["roads"][3:])), "no road"),
    "parked.json": (edited(lambda document: document["objects"].pop()), "no controllable agent"),
    "nobody.json": (edited(lambda document: document.update(objects=[])), "no controllable agent"),
    "crowd.json": (edited(lambda document: document.update(objects=[{}] * 5000)), "at most 4096"),
    "tram.json": (
        edited(lambda document: document["objects"][0].update(type="vehicel")),
        "Did you mean 'vehicle'",
    ),
    "word.json": (
        edited(lambda document: document["objects"][1]["position"][2].update(x="1,5")),
        "1.position.2.x",
    ),
    "null.json": (TEXT.replace('"x": 9.0', '"x": null').encode(), "0.position.0.x"),  # JavaScript's NaN
    "other.json": (b'{"format": "something else"}', "objects: Field required"),
    "cut.json": (TEXT[:-9].encode(), "truncated or malformed JSON"),
    "deep.json": (b"[" * 10**5, "malformed JSON"),
    "cut.json.gz": (gzip.compress(TEXT.encode())[:-20], "truncated"),
    "unpacked.json.gz": (TEXT.encode(), "not gzip"),
    "scene.txt": (TEXT.encode(), "must end in"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(name, tmp_path):
    content, cause = BAD_FILES[name]
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        jaxenv.make("drive", scenes=written(tmp_path, name, content))


def test_an_oversized_or_overcompressed_file_is_refused(tmp_path):
    with (tmp_path / "large.bin").open("wb") as file:
        file.truncate(scene_files.MAX_BYTES + 1)
    written(tmp_path, "bomb.json.gz", gzip.compress(b" " * 2**24) * 1000)
    for name in ("large.bin", "bomb.json.gz"):
        with pytest.raises(ValueError, match=f"{name}: too large"):
            load_scene(tmp_path / name)


@settings(max_examples=300)
@given(st.data())
def test_damage_gives_a_scene_or_a_value_error(data):
    parse, content = data.draw(st.sampled_from([(parse_bin, BINARY), (parse_json, TEXT.encode())]))
    place = data.draw(st.integers(0, 60) | st.integers(0, len(content)))
    damaged = (
        content[:place] + data.draw(st.binary(max_size=4)) + content[place + data.draw(st.integers(0, 4)) :]
    )
    with contextlib.suppress(ValueError):
        assert np.isfinite(parse(damaged).centred().points).all()


@pytest.mark.parametrize(
    ("scenes", "message"),
    [
        ("missing.bin", "no such file"),
        ("", "no such file"),
        ("generated:0", "from 1 to"),
        ([], "at least one"),
    ],
)
def test_a_wrong_scenes_option_says_so(scenes, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("drive", scenes=scenes)


def test_games_compare_by_the_content_of_their_scenes(tmp_path):
    path = written(tmp_path, "a.bin", BINARY)
    before = jaxenv.make("drive", scenes=path)
    assert before == jaxenv.make("drive", scenes=tmp_path) == jaxenv.make("drive", scenes=[SCENE])
    path.write_bytes(with_word(9, 1.0, "<f"))
    assert before != jaxenv.make("drive", scenes=path)
    assert jaxenv.make("drive", scenes=" Generated: 0-127") == jaxenv.make("drive")


def test_converting_keeps_the_good_files_and_reports_the_bad(tmp_path, capsys):
    source, good = tmp_path / "source", []
    for seed in range(8):
        good.append(written(source, f"scene_{seed}.bin", as_bin(generate_scene(seed))))
    for name in ("older.bin", "parked.json", "scene.txt"):
        written(source, name, BAD_FILES[name][0])
    written(source, "._scene_0.bin", b"what macOS adds")
    assert main(["convert", str(source), str(tmp_path / "out"), "--workers", "2"]) == 0
    printed = capsys.readouterr()
    assert "Saved 8 scenes" in printed.out
    assert re.findall(r"left out .*/(\S+): it has (the older|no contr)", printed.err) == [
        ("older.bin", "the older"),
        ("parked.json", "no contr"),
    ]
    assert_trees_equal(
        *(jaxenv.make("drive", scenes=scenes).make_params() for scenes in (tmp_path / "out", good))
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "source"]


def test_converting_judges_by_the_given_control_and_never_overwrites(tmp_path, capsys):
    source, out = (
        written(tmp_path / "source", "parked.json", BAD_FILES["parked.json"][0]).parent,
        tmp_path / "out",
    )
    assert main(["convert", str(source), str(out)]) == 2
    assert "nothing was written" in capsys.readouterr().err
    assert not out.exists()
    assert len(convert_scenes(source, out, control="wosac").kept) == 1
    with pytest.raises(ValueError, match=r"parked\.json in .*no controllable agent"):
        jaxenv.make("drive", scenes=out).make_params()
    with pytest.raises(ValueError, match="not an empty folder"):
        convert_scenes(source, out)


def test_an_interrupted_conversion_leaves_nothing(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        convert_scenes(written(tmp_path, "a.bin", BINARY), tmp_path / "out", on_progress=interrupt)
    assert [path.name for path in tmp_path.iterdir()] == ["a.bin"]


def test_prepared_scenes_of_format_1_open():
    without_heights = SCENE.objects.copy()
    without_heights["z"] = without_heights["height"] = 0
    game = jaxenv.make("drive", scenes=STORED)
    assert_scenes_equal(game.scene_set.scene(0), Scene.build(without_heights, ROADS, sdc=1).centred())
    assert game.level_store.load(0).object_index[:3].tolist() == [1, 0, -1]
    assert game.level_catalog.shared_with(jaxenv.make("drive", scenes=SCENE).level_catalog).all()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("jaxenv.json", lambda old: old.replace(b'version": 1', b'version": 3'), "newer format"),
        ("jaxenv.json", lambda old: old[:-5], "malformed JSON"),
        ("jaxenv.json", lambda old: old.replace(b"jaxenv scenes", b"jaxenv checkpoint"), "not an index"),
        ("jaxenv.json", lambda old: old.replace(b'bin", 6', b'bin", 5'), "it needs Capacity"),
        ("000000.npz", lambda old: old[:-5], "damaged .its checksum differs"),
    ],
)
def test_damage_to_prepared_scenes_is_named(name, change, message, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "copy")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(ValueError, match=message):
        jaxenv.make("drive", scenes=folder).make_params()
