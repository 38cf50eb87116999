"""Real files in the forms that users download. JAXENV_REFERENCE names the folder that has them."""

import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive import Role, load_scene, simulate
from tests.helpers import assert_trees_equal

DRIVE = Path(os.environ.get("JAXENV_REFERENCE") or "unset", "drive")
FOLDER = DRIVE / "other_formats"
EXPECTED = sorted(FOLDER.glob("*.expected.json"))
REAL_SCENES = [*sorted(DRIVE.glob("scenes/womd_*.bin")), *FOLDER.glob("*_scenario.tfrecord")]

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FOLDER.is_dir(), reason="JAXENV_REFERENCE has none")]


@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: path.name)
def test_a_record_gives_what_waymos_package_reads(path):
    expected = json.loads(path.read_text())
    scene = load_scene(path.with_name(path.name.replace(".expected.json", ".tfrecord")))
    found = {
        "scenario_id": scene.scenario_id,
        "objects": len(scene.objects),
        "samples": scene.samples,
        "sdc": scene.sdc,
        "tracks_to_predict": list(scene.tracks_to_predict),
        "valid_at_10": scene.objects["valid"][:, 10].sum(),
    }
    assert found == {name: expected[name] for name in found}
    states = dict(zip(scene.lights["lane_id"].tolist(), scene.lights["state"][:, 0].tolist(), strict=True))
    assert dict(expected["lights_at_0"]).items() <= states.items()
    for index, values in expected["at_10"].items():
        record = scene.objects[int(index)]
        ours = {name: record[name] for name in ("id", "length", "width")}
        ours |= dict(zip(("center_x", "center_y"), record["position"][10].tolist(), strict=True))
        ours |= dict(zip(("velocity_x", "velocity_y"), record["velocity"][10].tolist(), strict=True))
        ours |= {"center_z": record["z"][10], "heading": record["heading"][10]}
        assert ours == pytest.approx(values, abs=6e-4)  # half of float32's last place at 10 km, and rounding


def test_a_tf_example_is_refused_by_name():
    with pytest.raises(ValueError, match=r"tf\.Example"):
        load_scene(FOLDER / "waymo_tf_example.tfrecord")


def test_objects_of_a_file_in_degrees_point_the_way_that_they_move():
    objects = load_scene(FOLDER / "degrees.json.gz").objects
    (vx, vy), heading = objects["velocity"][objects["valid"]].T, objects["heading"][objects["valid"]]
    assert np.median(np.cos(np.arctan2(vy, vx) - heading)[np.hypot(vx, vy) > 1]) > 0.99


def test_gpudrives_lights_face_the_way_that_cars_pass_them():
    scene = load_scene(FOLDER / "lights.json.gz")
    objects = scene.objects[scene.objects["type"] == 1]
    distance = np.linalg.norm(objects["position"][..., None, :] - scene.lights["position"], axis=-1)
    turn = (objects["heading"][..., None] - scene.lights["heading"])[distance < 1]
    assert (len(scene.lights), len(turn) > 5) == (12, True)
    assert np.cos(turn).min() > 0.9


@pytest.mark.parametrize("path", REAL_SCENES, ids=lambda path: path.stem)
def test_every_object_of_a_real_scene_follows_its_log_in_any_order(path):
    scene = load_scene(path)
    order = np.random.default_rng(0).permutation(len(scene.objects))
    new_index = np.argsort(order)
    shuffled = dataclasses.replace(
        scene,
        objects=scene.objects[order],
        sdc=new_index[scene.sdc] if scene.sdc >= 0 else -1,
        tracks_to_predict=new_index[list(scene.tracks_to_predict)],
    )
    env = jaxenv.make("drive", scenes=[scene, shuffled])
    first, second = map(env.level_store.load, range(2))
    assert_trees_equal(*(level._replace(object_index=None, checksum=None) for level in (first, second)))

    objects = scene.objects[first.object_index[first.role != Role.ABSENT]]
    assert len(objects) == scene.objects["valid"].any(axis=1).sum()
    logs = simulate(env, None)
    valid = objects["valid"].T
    assert logs.present[0, :91][valid].all()
    np.testing.assert_allclose(
        logs.position[0, :91, :, :2][valid], objects["position"].swapaxes(0, 1)[valid], atol=1e-4
    )
