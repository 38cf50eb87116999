"""The unseen levels of each built-in game. Nothing is played here."""

import shutil

import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive import convert_scenes, generate_scene
from jaxenv.games.microrts import RandomMaps
from jaxenv.games.nmmo import Material
from jaxenv.games.nmmo.levels.heights import height_field
from jaxenv.training import choose_levels
from jaxenv.training.runs.hold_out import held_out_levels
from jaxenv.wrappers import ClipReward
from jaxenv.wrappers.level_catalog import catalog_of
from tests.drive.scenes import as_bin, car, scene

DRIVE = {"max_objects": 4, "road_rows": 2}
NMMO = {"players": 2, "map_center": 16, "map_border": 4, "vision": 3, "disabled": ["combat", "item"]}


@pytest.fixture
def streets(tmp_path):
    (folder := tmp_path / "streets").mkdir()
    for index in range(6):
        (folder / f"{index}.bin").write_bytes(as_bin(scene(car(index), sdc=0)))
    return folder


def kind_of(run, **options):
    return choose_levels(run, options=options).levels


def test_drives_new_scenes_follow_the_last_seed_of_any_source(stored_run, streets):
    run = stored_run("drive", scenes=["generated:50-59", str(streets), "generated:3"], **DRIVE)
    choice = choose_levels(run, count=4)
    assert (choice.levels, choice.ids.tolist()) == ("unseen", [60, 61, 62, 63])
    assert choice.env.scenes == jaxenv.make("drive", scenes="generated:60-63").scenes
    assert choose_levels(run, count=4, options={"max_steps": 5}).env.scenes == choice.env.scenes
    assert kind_of(run, scenes="generated:3-49") == "unseen"
    assert kind_of(run, scenes="generated:3-50") == "training"
    assert kind_of(run, scenes=generate_scene(2), max_objects=32) == "training"


def test_drives_files_are_known_by_their_contents_in_any_form(stored_run, streets, tmp_path):
    run = stored_run("drive", 0.34, scenes=str(streets), **DRIVE)
    held_out = choose_levels(run).ids.tolist()
    (renamed := tmp_path / "renamed").mkdir()
    for index in range(6):
        shutil.copy(streets / f"{index}.bin", renamed / f"{5 - index}.bin")
    convert_scenes(renamed, tmp_path / "prepared", workers=1)
    prepared = jaxenv.make("drive", scenes=tmp_path / "prepared", **DRIVE)
    assert np.flatnonzero(held_out_levels(prepared, 0.34)[::-1]).tolist() == held_out
    assert len(held_out) == 2

    assert kind_of(run, scenes=str(tmp_path / "prepared"), max_objects=8) == "training"
    copies = [str(renamed / f"{5 - index}.bin") for index in held_out]
    assert kind_of(run, scenes=copies) == "unseen"
    part = catalog_of(catalog_of(prepared).only([5 - index for index in held_out]))
    assert part.digests() == catalog_of(choose_levels(run).env).digests()


def test_files_that_were_renamed_are_still_held_out_and_files_that_were_moved_out_are_not_unseen(
    stored_run, streets, tmp_path
):
    run = stored_run("drive", 0.34, scenes=str(streets), **DRIVE)
    held_out = set(catalog_of(choose_levels(run).env).digests())
    (streets / "0.bin").rename(streets / "9.bin")
    assert set(catalog_of(choose_levels(run).env).digests()) == held_out

    trained_on = sorted(streets.iterdir())[choose_levels(run, "training").ids[0]]
    moved = str(trained_on.rename(tmp_path / "validation.bin"))
    assert kind_of(run, scenes=moved) == kind_of(run) == "training"
    assert "some were removed" in choose_levels(run).source
    shutil.rmtree(streets)
    assert "not known to be unseen" in choose_levels(run, options={"scenes": moved}).source


def test_one_neural_mmo_map_gives_many_new_ones(stored_run, tmp_path):
    run, game = stored_run("nmmo", **NMMO), jaxenv.make("nmmo", **NMMO)
    choice = choose_levels(run, count=12)
    own, new = (np.asarray(env.params.levels.stacked.tiles) for env in (game, choice.env))
    assert (choice.levels, len(np.unique(np.concatenate([own, new]), axis=0))) == ("unseen", 13)
    assert np.mean(new == Material.GRASS) == pytest.approx(np.mean(own == Material.GRASS), abs=0.1)
    assert choice.env.portable_options() == game.portable_options()

    np.save(tmp_path / "map.npy", own[0])
    assert kind_of(run, map=str(tmp_path / "map.npy")) == "training"
    assert kind_of(run, map="generated:3") == "training"
    assert kind_of(run, flip_seed=True) == "unseen"


def test_a_new_neural_mmo_map_is_no_shifted_copy_as_the_originals_further_maps_are():
    def likeness(first, second):
        shifts = range(-20, 21)
        moved = (np.roll(second, (shift, shift), (0, 1)) for shift in shifts)
        return max(
            np.corrcoef(first[20:44, 20:44].ravel(), each[20:44, 20:44].ravel())[0, 1] for each in moved
        )

    first = height_field(32, 16, 1, 1.0)
    assert likeness(first, height_field(32, 16, 165, 1.0)) > 0.8
    assert likeness(first, height_field(32, 16, 1, 1.0, noise_id=164)) < 0.6


def test_microrts_maps_are_new_if_generated_and_otherwise_known_whatever_their_padding(stored_run):
    few = RandomMaps(6, 6, count=30)
    choice = choose_levels(ClipReward(jaxenv.make("microrts", map=few)), count=8)
    trained_on = {np.asarray(few.level(index).units).tobytes() for index in range(30)}
    new = choice.env.params.levels.stacked.units
    assert (choice.levels, len(new), type(choice.env)) == ("unseen", 8, ClipReward)
    assert not trained_on & {np.asarray(units).tobytes() for units in new}

    run = stored_run("microrts", 0.5, map=["basesWorkers4x4", "basesWorkers8x8"])
    sides = [choose_levels(run, levels) for levels in ("unseen", "training")]
    assert [side.env.map.shape for side in sides] == [(8, 8)] * 2
    for side in sides:
        assert kind_of(run, map=["basesWorkers4x4", "basesWorkers8x8"][side.ids[0]]) == side.levels
