"""A submission to the Waymo Open Sim Agents Challenge (WOSAC), for Waymo's own package to check and score."""

import dataclasses
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from jaxenv import Environment, Policy
from jaxenv.games.drive.config.constants import ORIGINAL_OBJECTS, SAMPLE_SECONDS
from jaxenv.games.drive.env import Drive
from jaxenv.games.drive.exports.trajectories import Trajectories, simulate
from jaxenv.games.drive.levels.waymo.messages import message_class
from jaxenv.kit.outputs import FileKind, replacing, require_replaceable

# The challenge's rules.
_PRESENT, _STEPS, _ROLLOUTS = 10, 80, 32

# Nobody may leave or start again, and what enters later belongs to the future.
CHALLENGE: dict[str, Any] = {
    "rules": "sound",
    "physics": "sound",
    "control": "wosac",
    "uncontrolled": "absent",
    "init_steps": _PRESENT,
    "max_steps": _STEPS,
    "dt": SAMPLE_SECONDS,
    "goal_behavior": "stop",
    "collision_behavior": "ignore",
    "offroad_behavior": "ignore",
}

_SIM_AGENTS = 1  # the submission's type
_BYTES_PER_OBJECT = _ROLLOUTS * (4 * 4 * _STEPS + 32)
_MOST_BYTES = 2**31 - 1  # of any protocol buffer

SUBMISSION = FileKind("a Sim Agents submission", lambda file: file.read(len(_header())) == _header())


def write_wosac_submission(
    path: str | os.PathLike[str],
    env: Environment,
    policy: str | Callable[[Drive], Policy] | None,
    seed: int = 0,
    on_progress: Callable[[int], object] | None = None,
) -> None:
    """Play 32 rollouts of each scene, in which a policy drives every object that is there at sample 10.

    Args:
        path: A new file, or an earlier submission.
        env: A Drive game. Its scenes, dynamics and observation are kept, and the challenge sets the rest.
        policy: A bot's name; or a function that gives the Policy for a game, such as
            `partial(load_policy, run)`; or None for the logs themselves.
        seed: It decides every random draw.
        on_progress: It gets the number of scenes that are done.
    """
    game = env.unwrapped
    if not isinstance(game, Drive):
        raise ValueError(f"A Sim Agents submission needs a Drive game, not {type(game).__name__}")
    require_replaceable(path, SUBMISSION)
    # Few sizes need few programs, and each size's scenes are played one after another.
    seats = [max(2 ** (count - 1).bit_length(), ORIGINAL_OBJECTS) for count in _counts_of_agents(game)]

    @cache
    def seated(count: int) -> tuple[Drive, Any]:
        sizes: dict[str, Any] = {
            "max_objects": count,
            "max_controlled": count,
            "partner_rows": game.observation_layout.partner_rows,
        }
        challenge = dataclasses.replace(game, **CHALLENGE, **sizes)
        return challenge, policy(challenge) if callable(policy) else policy

    # Protocol buffers that follow one another in a file are read as one, so each scene is written at once.
    with replacing(path, SUBMISSION) as file:
        file.write(_header())
        for done, scene in enumerate(np.argsort(seats, kind="stable").tolist(), 1):
            file.write(_as_message(simulate(*seated(seats[scene]), scene, _ROLLOUTS, seed)))
            if on_progress:
                on_progress(done)


def _counts_of_agents(game: Drive) -> list[int]:
    """For each scene, once it is known that all of them can be written."""
    scenes = game.scene_set
    counts: list[int] = []
    names = set()
    for index in range(len(scenes)):
        scene = scenes.scene(index)
        ids = scene.objects["id"][scene.objects["valid"][:, _PRESENT : _PRESENT + 1].any(axis=1)]
        faults = {
            "it has no scenario_id; use Waymo's own file or GPUDrive's newer JSON": not scene.scenario_id,
            f"an earlier scene has its scenario_id, {scene.scenario_id!r}": scene.scenario_id in names,
            "its objects' ids are not distinct": len(set(ids)) < len(ids),
            f"no object is there at sample {_PRESENT}": not len(ids),
            "with it the submission passes the limit of 2 GiB; write one for each of Waymo's files": (
                (sum(counts) + len(ids)) * _BYTES_PER_OBJECT > _MOST_BYTES
            ),
        }
        for fault in filter(faults.get, faults):
            raise ValueError(f"{scenes.name(index)}: {fault}")
        counts.append(len(ids))
        names.add(scene.scenario_id)
    return counts


def _header() -> bytes:
    header = message_class("Submission")(
        submission_type=_SIM_AGENTS, uses_lidar_data=False, uses_camera_data=False
    )
    return bytes(header.SerializeToString())


def _as_message(played: Trajectories) -> bytes:
    submission = message_class("Submission")()
    rollouts = submission.scenario_rollouts.add(scenario_id=played.scenario_id)
    columns = np.concatenate([played.position, played.heading[..., None]], axis=-1)[:, 1:]
    for rollout in columns.transpose(0, 2, 3, 1).tolist():  # [rollout, object, column, step]
        trajectories = rollouts.joint_scenes.add().simulated_trajectories
        for object_id, (x, y, z, heading) in zip(played.object_id.tolist(), rollout, strict=True):
            trajectories.add(object_id=object_id, center_x=x, center_y=y, center_z=z, heading=heading)
    return bytes(submission.SerializeToString())
