"""Scenes in the forms in which people download them."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive import LightState, Scene, convert_scenes, load_scene, load_scenes, object_dtype
from jaxenv.games.drive.levels.records import recast
from jaxenv.games.drive.levels.waymo.messages import message_class
from jaxenv.games.drive.levels.waymo.tfrecord import checksum
from tests.drive.scenes import STREET, as_bin, as_json, assert_scenes_equal, car, light, parked
from tests.drive.waymo_files import as_scenario, as_tfrecord

SHARD = "training.tfrecord-00000-of-01000"
ROADS = [(kind, points[[0, -1]]) for kind, points in STREET]
STORED = Path(__file__).parent / "prepared" / "format_2"


def junction(name="a1", heading=0.0):
    objects = np.array([parked(9, 4, id=7), car(0, heading=heading, speed=3, goal=(27, 0), id=3)])
    objects["goal"][1] = objects["position"][1, -1]
    lights = np.array([light(20, state=np.arange(91) % len(LightState))])
    return Scene.build(objects, ROADS, sdc=1, scenario_id=name, tracks_to_predict=[0], lights=lights)


def shard_of(folder, *scenes, name=SHARD):
    (folder / name).write_bytes(as_tfrecord(*map(as_scenario, scenes)))
    return folder / name


def test_the_checksum_is_tensorflows():
    crc32c_of_digits = 0xE3069283  # the standard check value
    assert checksum(b"123456789") == ((crc32c_of_digits >> 15 | crc32c_of_digits << 17) + 0xA282EAD8) % 2**32


@pytest.mark.parametrize("name", [SHARD, "one.tfrecord", "TWO.TFRECORDS"])
def test_a_record_gives_the_scene_with_its_ids_heights_and_lights(name, tmp_path):
    assert_scenes_equal(load_scene(shard_of(tmp_path, junction(), name=name)), junction())


def test_a_file_holds_many_scenes(tmp_path):
    path = shard_of(tmp_path, *map(junction, "abc"))
    assert [scene.scenario_id for scene in load_scenes(tmp_path)] == list("abc")
    assert jaxenv.make("drive", scenes=path).scene_set.name(2) == f"{path}, record 2"
    with pytest.raises(ValueError, match="holds 3 scenes, so read it with load_scenes"):
        load_scene(path)


def test_a_driver_whose_log_cannot_be_followed_without_contact_is_an_expert(tmp_path):
    objects = car(0, speed=3), car(20, 0, 1, speed=3), parked(40, 5.5), parked(60), parked(64), parked(80)
    read = load_scene(shard_of(tmp_path, Scene.build(np.array(objects), ROADS)))
    assert read.objects["expert"].tolist() == [False, True, True, True, True, False]


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


RECORD_BYTES = len(as_tfrecord(as_scenario(junction("a"))))
DAMAGE = {
    "cut in a record": (lambda whole: whole[: 2 * RECORD_BYTES - 9], "truncated", "a"),
    "cut in a header": (lambda whole: whole[: RECORD_BYTES + 5], "truncated", "a"),
    "a changed record": (lambda whole: flipped(whole, RECORD_BYTES + 99), "fails its checksum", "ac"),
    "a changed length": (lambda whole: flipped(whole, RECORD_BYTES + 7), "no later record", "a"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_record_is_named_and_the_good_scenes_are_kept(damage, tmp_path):
    change, cause, good = DAMAGE[damage]
    path = shard_of(tmp_path, *map(junction, "abc"))
    path.write_bytes(change(path.read_bytes()))
    message = f"{SHARD}, record 1: .*{cause}"
    with pytest.raises(ValueError, match=f"{message}.*jaxenv convert"):
        jaxenv.make("drive", scenes=path)
    (refused,) = convert_scenes(path, tmp_path / "out").refused
    assert re.search(message, refused)
    kept = jaxenv.make("drive", scenes=tmp_path / "out").scene_set
    assert [kept.scene(index).scenario_id for index in range(len(kept))] == list(good)


def test_a_tf_example_gets_one_message_that_says_what_to_download(tmp_path):
    example = message_class("Example")(features={"feature": [b"\n\x0bscenario/id"]}).SerializeToString()
    (tmp_path / SHARD).write_bytes(as_tfrecord(example, example))
    (refused,) = convert_scenes(tmp_path / SHARD, tmp_path / "out").refused
    assert re.search(r"tf\.Example.*Download .*`scenario`", refused)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "truncated"),
        (b"<html>Please sign in", "no whole TFRecord"),
        (as_tfrecord(b"\xff"), "not a Waymo"),
    ],
)
def test_what_is_no_scenario_is_refused(content, cause, tmp_path):
    (tmp_path / SHARD).write_bytes(content)
    with pytest.raises(ValueError, match=f"{SHARD}, record 0: .*{cause}"):
        load_scene(tmp_path / SHARD)


def test_prepared_scenes_of_format_2_open():
    assert_scenes_equal(jaxenv.make("drive", scenes=STORED).scene_set.scene(0), junction())


def written_as_json(path, document):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text(json.dumps(document))
    return path


def test_gpudrives_lights_face_along_their_lanes_and_are_unknown_where_it_has_no_reading(tmp_path):
    document = as_json(junction())
    document["roads"][0]["geometry"].reverse()
    readings = {"state": ["stop", " Arrow_Go"], "x": [20, 20], "y": [0, 0], "time_index": [3, 4]}
    read = load_scene(written_as_json(tmp_path / "a.json", document | {"tl_states": {"7": readings}}))
    (only,) = read.lights
    assert (only["lane_id"], only["heading"]) == (7, pytest.approx(np.pi))
    assert only["state"][2:6].tolist() == [0, LightState.STOP, LightState.ARROW_GO, 0]
    for change, cause in [
        ({"state": ["stop", "red"]}, "Unknown state 'red'"),
        ({"x": [1]}, "differ in length"),
    ]:
        with pytest.raises(ValueError, match=f"tl_states.7.*{cause}"):
            load_scene(
                written_as_json(tmp_path / "a.json", document | {"tl_states": {"7": readings | change}})
            )


@pytest.mark.parametrize("root", ["", "training"])
def test_gpudrives_nested_folders_are_read_without_their_index(root, tmp_path):
    for name in ("group_0/b", "group_1/a"):
        written_as_json(tmp_path / root / f"{name}.json", as_json(junction()) | {"scenario_id": name})
    written_as_json(tmp_path / root / "valid_files.json", {"b.json": [1]})
    assert [scene.scenario_id for scene in load_scenes(tmp_path)] == ["group_0/b", "group_1/a"]


def test_other_folders_beside_scenes_are_left_alone(tmp_path):
    written_as_json(tmp_path / "a.json", as_json(junction()))
    written_as_json(tmp_path / "notes" / "b.json", {})
    assert len(list(load_scenes(tmp_path))) == 1


@pytest.mark.parametrize("degrees", [270, -135, 3, 180])
@pytest.mark.parametrize("suffix", ["json", "bin"])
def test_headings_in_degrees_are_converted_where_the_velocities_show_it(degrees, suffix, tmp_path):
    in_radians = junction(heading=np.radians(degrees))
    in_degrees = dataclasses.replace(in_radians, objects=in_radians.objects.copy())
    in_degrees.objects["heading"][1] = degrees
    for source in (in_degrees, in_radians):
        path = tmp_path / f"scene.{suffix}"
        path.write_bytes(as_bin(source) if suffix == "bin" else json.dumps(as_json(source)).encode())
        np.testing.assert_allclose(
            np.cos(load_scene(path).objects["heading"][1] - np.radians(degrees)), 1, atol=1e-6
        )


def test_large_headings_that_no_velocity_settles_are_refused(tmp_path):
    document = as_json(junction())
    document["objects"][0]["heading"] = [90.0] * 91  # while the car that moves has 0, in either unit
    with pytest.raises(ValueError, match=r"a\.json: .*do not show that they are degrees"):
        load_scene(written_as_json(tmp_path / "a.json", document))


@pytest.mark.parametrize("name", ["637f20cafde22ff8", "7", ""])
def test_a_bin_may_begin_with_its_scenario_id(name, tmp_path):
    (tmp_path / "a.bin").write_bytes(name.encode().ljust(16, b"\0") + as_bin(junction()))
    assert_scenes_equal(
        load_scene(tmp_path / "a.bin"), dataclasses.replace(junction(name), lights=np.zeros(0))
    )


def test_a_long_log_is_read_whole_from_every_kind_of_file(tmp_path):
    objects = recast(junction().objects, object_dtype(200))
    objects["valid"], objects["z"], objects["position"][1, :, 0] = True, 0.5, np.arange(200) / 4
    objects["goal"] = objects["position"][:, -1]
    long = Scene.build(objects, ROADS)
    (tmp_path / "a.bin").write_bytes(as_bin(long))
    written_as_json(tmp_path / "b.json", as_json(long))
    shard_of(tmp_path, long)
    convert_scenes(tmp_path, tmp_path / "out")
    game = jaxenv.make("drive", scenes=tmp_path / "out")
    assert (len(game.scene_set), game.max_steps) == (3, 200)
    for index in range(3):
        assert_scenes_equal(game.scene_set.scene(index), long)


def test_logs_past_the_limit_are_refused(tmp_path):
    document = as_json(junction()) | {"objects": [{"valid": [False] * 9000}, *[{}] * 4000]}
    with pytest.raises(ValueError, match="samples in all logs together, and the limit is 1,500,000"):
        load_scene(written_as_json(tmp_path / "a.json", document))
