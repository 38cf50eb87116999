import subprocess
import sys

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.compat.pufferdrive import Drive
from tests.drive.scenes import as_bin, car, scene
from tests.helpers import KEY

SMALL = {"map_dir": "generated:6", "num_agents": 20, "episode_length": 5, "max_controlled_agents": 14}


def test_the_settings_of_drive_ini_reach_the_game():
    settings = {"goal_behavior": 2, "collision_behavior": 1, "offroad_behavior": 2, "termination_mode": 0}
    settings |= {"dynamics_model": "jerk", "control_mode": "control_agents", "init_steps": 10}
    env = Drive(map_dir="generated:6", num_maps=4, reward_vehicle_collision=-1, **settings)
    game = env.games.env
    assert (game.goal_behavior, game.collision_behavior, game.offroad_behavior) == ("stop", "stop", "remove")
    assert (game.rules, game.control, game.end_when_respawned) == ("original", "agents", False)
    assert (game.max_steps, game.reward_collision, env.num_maps) == (80, -1, 4)
    assert (env.num_obs, env.ego_features, env.max_partner_objects, env.max_road_objects) == (
        1123,
        10,
        31,
        128,
    )
    assert env.single_action_space.nvec.tolist() == [12]
    assert (env.actions.shape, env.actions.dtype) == ((1024, 1), np.int32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"control_mode": "control_vehicle"}, "control_vehicles"),
        ({"goal_behavior": 3}, "goal_behavior"),
        ({"num_maps": 7}, "only 6 scenes"),
        ({"init_steps": 4}, "init_steps"),
        ({"reward_progres": 1}, "reward_progress"),
        ({"observation": "parts"}, "flat"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        Drive(**SMALL | settings)


def test_num_maps_counts_the_originals_files_by_number(tmp_path):
    content = as_bin(scene(car(0, speed=20)))
    for number in [*range(103), 1000]:
        (tmp_path / f"map_{number:03d}.bin").write_bytes(content)
    assert "map_1000" not in str(Drive(map_dir=tmp_path, num_maps=102).games.env.scenes.sources)


@pytest.mark.slow
def test_it_plays_in_a_vectorisers_buffers_and_logs_whole_episodes():
    template = Drive(**SMALL)
    names = "observations", "actions", "rewards", "terminals", "truncations", "masks"
    buf = {name: getattr(template, name).copy() for name in names}
    env = Drive(**SMALL, buf=buf)
    env.async_reset(0)
    flags, logs = [], []
    for _ in range(8):
        env.send(np.full((20, 1), 45))
        obs, _, terminals, truncations, log, ids, masks = env.recv()
        assert obs is buf["observations"]
        assert (obs.any(axis=1) & masks & (ids == np.arange(20))).all()
        flags.append((terminals.sum(), truncations.sum()))
        logs += log
    assert flags == ([(0, 0)] * 3 + [(20, 20)]) * 2
    assert [(log["n"], log["episode_length"]) for log in logs] == [(20, 4)] * 2


@pytest.mark.slow
def test_its_rows_are_the_games_own_observations_and_rewards():
    options = {"scenes": "generated:3-3", "rules": "original", "max_steps": 4, "max_controlled": 14}
    game = jaxenv.make("drive", **options)
    state, timestep = game.reset(KEY)
    cars = int(timestep.active.sum())
    env = Drive(**SMALL | {"map_dir": "generated:3-3", "num_agents": cars})
    env.reset()
    for action in np.random.default_rng(0).integers(0, 91, (3, 14)):
        state, timestep = jax.device_get(game.step(KEY, state, action))
        obs, rewards, *_ = env.step(action[:cars, None])
        np.testing.assert_allclose(obs, timestep.obs[:cars], atol=1e-6)
        np.testing.assert_allclose(rewards, timestep.reward[:cars], atol=1e-6)


@pytest.mark.slow
def test_workers_with_neighbouring_seeds_share_no_stream():
    keys = []
    for seed in (0, 1):
        env = Drive(**SMALL, seed=seed)
        env.reset()
        keys += env.games.state.key.tolist()
    assert len(np.unique(keys, axis=0)) == len(keys)


def test_it_is_pufferlibs_class_where_that_is_installed_and_can_be_forked_once_made(tmp_path):
    (tmp_path / "pufferlib.py").write_text("class PufferEnv: ...")
    program = """
import pufferlib
from jax._src import xla_bridge
from jaxenv.compat.pufferdrive import Drive
print(isinstance(Drive(map_dir="generated:2"), pufferlib.PufferEnv), xla_bridge.backends_are_initialized())
"""
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert printed.stdout.split() == ["True", "False"], printed.stderr
