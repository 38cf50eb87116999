"""Trajectories in a file's own terms, and Sim Agents submissions."""

import shutil

import numpy as np
import pytest

import jaxenv
from jaxenv.cli.main import main
from jaxenv.games.drive import Scene, simulate, write_wosac_submission
from jaxenv.games.drive.levels.waymo.messages import message_class
from tests.drive.scenes import STREET, car, parked, small
from tests.drive.waymo_files import as_scenario, as_tfrecord
from tests.promises.release import DRIVE_RUN

X, Y = -7800, 6400


def far_away(name="abc", ids=(11, 22, 33, 44)):
    """A driver, a parked car, one that leaves at sample 30, and one that enters at 20."""
    objects = np.array(
        [
            car(X, Y, speed=10, goal=(X + 90, Y), z=np.arange(91)),
            parked(X + 9, Y + 4),
            parked(X, Y - 4, speed=5, valid=[*range(15), *range(18, 31)], expert=True),
            parked(X + 50, Y + 4, valid=slice(20, None)),
        ]
    )
    objects["id"] = ids
    return Scene.build(objects, [(kind, np.add(points, (X, Y))) for kind, points in STREET], scenario_id=name)


def read_submission(path):
    """For each scenario, each rollout's `[column, step]` by object id."""
    submission = message_class("Submission").FromString(path.read_bytes())
    assert submission.submission_type == 1

    def by_id(joint):
        return {
            each.object_id: np.array([each.center_x, each.center_y, each.center_z, each.heading])
            for each in joint.simulated_trajectories
        }

    return {each.scenario_id: list(map(by_id, each.joint_scenes)) for each in submission.scenario_rollouts}


@pytest.mark.slow
def test_trajectories_are_in_the_files_coordinates_beside_the_log():
    env = small(scenes=["generated:1", far_away()], pool_size=1, init_steps=5, max_steps=30)
    played = simulate(env, "logged", scene=1, rollouts=2)
    assert (played.scenario_id, played.object_id[0], sorted(played.object_id)) == (
        "abc",
        11,
        [11, 22, 33, 44],
    )
    assert played.controlled.tolist() == [True, False, False, False]
    assert played.position.shape == (2, 31, 4, 3)
    np.testing.assert_allclose(played.logged_position[30, 0], (X + 35, Y, 35))
    np.testing.assert_allclose(played.position[:, 30, 0], [(X + 35, Y, 5)] * 2, atol=0.05)
    errors = played.displacement_errors()
    assert np.nanmax(errors) < 0.05
    leaving = played.object_id.tolist().index(33)
    assert np.flatnonzero(np.isnan(errors[0, :, leaving])).tolist() == [10, 11, 12, *range(26, 31)]


def test_the_logs_are_exported_for_every_object_that_is_there_at_sample_10(tmp_path):
    write_wosac_submission(tmp_path / "logs", jaxenv.make("drive", scenes=[far_away(), far_away("d")]), None)
    scenarios = read_submission(tmp_path / "logs")
    assert [(name, len(rollouts)) for name, rollouts in scenarios.items()] == [("abc", 32), ("d", 32)]
    last = scenarios["d"][-1]
    assert sorted(last) == [11, 22, 33]
    samples = np.arange(11, 91)
    np.testing.assert_allclose(last[11], [X + samples, Y + 0 * samples, samples, 0 * samples])
    np.testing.assert_allclose(last[33][0], X + np.minimum(samples, 30) / 2)


@pytest.mark.parametrize(
    ("scenes", "message"),
    [
        ([far_away("")], "no scenario_id"),
        ([far_away(), far_away()], r"scenes\[1\]: an earlier scene has its scenario_id"),
        ([far_away(ids=(1, 1, 2, 3))], "ids are not distinct"),
    ],
)
def test_scenes_that_waymo_could_not_match_are_refused(scenes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        write_wosac_submission(tmp_path / "out", jaxenv.make("drive", scenes=scenes), None)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_command_writes_a_runs_submission_and_never_over_the_scenes(tmp_path, capsys):
    run = str(shutil.copytree(DRIVE_RUN, tmp_path / "run"))
    shard = tmp_path / "validation.tfrecord-00000-of-00150"
    shard.write_bytes(as_tfrecord(as_scenario(far_away())))
    assert main(["eval", run, "--scenes", str(shard), "--wosac", str(shard)]) == 2
    assert "is not a Sim Agents submission" in capsys.readouterr().err
    assert main(["eval", run, "--scenes", str(shard), "--wosac", str(tmp_path / "out.binproto")]) == 0
    first, second, *_ = read_submission(tmp_path / "out.binproto")["abc"]
    assert {name: each.shape for name, each in first.items()} == dict.fromkeys((11, 22, 33), (4, 80))
    np.testing.assert_allclose(first[11][:3, 0], (X + 11, Y, 10), atol=0.8)
    assert not np.array_equal(first[11], second[11])
    assert np.ptp(first[22], axis=1).max() == 0, "it is at its goal"
