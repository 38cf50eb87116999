"""Replaying an episode recorded from PufferDrive 2.0."""

import json

import jax
import numpy as np

import jaxenv
from jaxenv.games.drive.config.constants import NOWHERE
from tests.drive.scenes import play_actions

CONTACT_BEHAVIORS = ("ignore", "stop", "remove")
CONTROL = {
    "control_vehicles": "vehicles",
    "control_agents": "agents",
    "control_wosac": "wosac",
    "control_sdc_only": "sdc",
}
NUMBERS = {
    "reward_vehicle_collision": "reward_collision",
    "reward_offroad_collision": "reward_offroad",
    **{name: name for name in ("reward_goal", "reward_goal_post_respawn", "dt")},
    **{name: name for name in ("goal_radius", "goal_speed", "goal_target_distance")},
}


def options_of(config):
    """Ours, for PufferDrive's."""
    config = dict(config)
    options = {
        "dynamics": config.pop("dynamics_model"),
        "continuous": config.pop("action_type") == "continuous",
        "goal_behavior": ("respawn", "new_goal", "stop")[config.pop("goal_behavior")],
        "collision_behavior": CONTACT_BEHAVIORS[config.pop("collision_behavior")],
        "offroad_behavior": CONTACT_BEHAVIORS[config.pop("offroad_behavior")],
        "end_when_respawned": bool(config.pop("termination_mode")),
        "init_steps": config.pop("init_steps"),
        "control": CONTROL[config.pop("control_mode")],
        "uncontrolled": {"create_all_valid": "original", "create_only_controlled": "absent"}[
            config.pop("init_mode")
        ],
        "max_controlled": config.pop("max_controlled"),
    }
    return options | {NUMBERS[name]: value for name, value in config.items()}


def assert_replays(path, scenes):
    trace = dict(np.load(path))
    meta = json.loads(str(trace["meta"]))
    steps, (players, objects) = meta["num_steps"], (trace["reward"].shape[1], len(trace["role"]))
    env = jaxenv.make(
        "drive",
        scenes=sorted(scenes.glob(meta["scene"] + ".*"))[0],
        rules="original",
        max_steps=steps + 10 * meta["ended_early"],
        **options_of(meta["config"]),
    )
    actions = np.zeros((steps, *env.action_spec.full_shape(env.num_players)), env.action_spec.dtype)
    actions[:, :players] = trace["actions"]
    state, ts = play_actions(env, actions, env.params)

    level = jax.device_get(env.params.levels.get(0))
    assert (level.object_index >= 0).sum() == objects
    exact = {
        "world_mean": level.centre,
        "grid_origin": level.roads.origin,
        "grid_shape": level.roads.shape,
        "object_index": level.object_index[:objects],
        "role": level.role[:objects],
        "removed": state.removed[:, :objects],
        "goals_reached": state.record.goals_reached[:, :players],
        **{
            name: getattr(state, name)[:, :players]
            for name in ("contact", "respawned", "stopped", "goal_spent")
        },
    }
    for name, found in exact.items():
        np.testing.assert_array_equal(found, trace[name], name)

    places = np.stack(state.boxes[:2], axis=-1)[:, :objects]
    turned = state.boxes.heading[:, :objects] - trace["pose"][..., 2]
    motion = np.stack(state.motion, axis=-1)[:, :players]
    close = {
        "size": (level.size.T[:objects], trace["size"], 1e-6),
        "position": (places, trace["pose"][..., :2], 2e-3),
        "goal": (state.goal.swapaxes(1, 2)[:, :players], trace["goal"], 2e-3),
        "heading": ((turned + np.pi) % (2 * np.pi), np.pi, 2e-4),
        "velocity": (motion[..., :2], trace["velocity"], 1e-3),
        "jerk_state": (motion[..., 2:], trace["jerk_state"], 1e-3),
        "reward": (ts.reward[1:, :players], trace["reward"], 1e-5),
        "obs": (ts.obs[tuple(trace["obs_at"].T)], trace["obs"], 2e-4),
    }
    for name, (found, recorded, tolerance) in close.items():
        np.testing.assert_allclose(found, recorded, rtol=0, atol=tolerance, err_msg=name)
    np.testing.assert_array_equal(state.present[:, :objects], trace["pose"][..., 0] != NOWHERE)
    assert np.mean(state.lane_aligned[:, :players] == trace["lane_aligned"]) >= 0.99

    is_last = (np.arange(steps + 1) == steps)[:, None] & (np.arange(env.num_players) < players)
    np.testing.assert_array_equal(ts.terminated, is_last & meta["ended_early"])
    np.testing.assert_array_equal(ts.truncated, is_last & (not meta["ended_early"]))
    means = {name: values.sum() / players for name, values in ts.info["metrics"].items()}
    means["completion_rate"] = means["goals_reached_this_episode"] / means["goals_sampled_this_episode"]
    for name, recorded in meta["metrics"].items():
        np.testing.assert_allclose(
            players if name == "n" else means[name], recorded, 1e-5, 1e-3, err_msg=name
        )
