"""The parts of MicroRTS-Py beyond its standard class."""

import numpy as np
import pytest
from stable_baselines3.common.vec_env import VecMonitor, VecVideoRecorder

from jaxenv.compat.microrts import MicroRTSGridModeSharedMemVecEnv, microrts_maps
from jaxenv.compat.microrts.envs.vec_env import MicroRTSGridModeVecEnv
from jaxenv.compat.microrts.map_paths import FOLDER_VARIABLE
from jaxenv.compat.microrts.petting_zoo_api import PettingZooMicroRTSGridModeSharedMemVecEnv

SMALL = {"map_paths": ["maps/4x4/basesWorkers4x4.xml"], "max_steps": 3}
MAP = """<rts.PhysicalGameState width="3" height="1"><terrain>000</terrain>
<players><rts.Player ID="0" resources="5"/><rts.Player ID="1" resources="5"/></players><units>
<rts.units.Unit type="Worker" ID="0" player="0" x="0" y="0" resources="0" hitpoints="1"/>
<rts.units.Unit type="Worker" ID="1" player="1" x="2" y="0" resources="0" hitpoints="1"/>
</units></rts.PhysicalGameState>"""


def moves_up():
    """Player 0's worker steps up."""
    action = np.zeros((16, 7), int)
    action[5, 0] = 1
    return action


def test_the_shared_memory_class_has_the_latest_arrays_and_leaves_earlier_ones_alone():
    envs = MicroRTSGridModeSharedMemVecEnv(2, 0, **SMALL)
    first = envs.reset()
    kept = first.copy()
    obs, *_ = envs.step([moves_up(), np.zeros((16, 7), int)])
    assert (obs != first).any()
    np.testing.assert_array_equal(first, kept)
    np.testing.assert_array_equal(envs.obs, obs)
    np.testing.assert_array_equal(envs.action_mask, envs.get_action_mask())


def test_the_pettingzoo_class_plays_the_rows_in_turn_until_all_have_left():
    env, rows = (
        PettingZooMicroRTSGridModeSharedMemVecEnv(2, 0, **SMALL),
        MicroRTSGridModeVecEnv(2, 0, **SMALL),
    )
    env.reset()
    obs = rows.reset()
    actions = {"player_0": moves_up(), "player_1": np.zeros((16, 7), int)}
    turns = []
    for agent in env.agent_iter():
        observation, _, done, _ = env.last()
        row = env.agent_name_mapping[agent]
        assert observation in env.observation_space(agent)
        np.testing.assert_array_equal(observation["obs"], obs[row])
        np.testing.assert_array_equal(observation["action_masks"], rows.get_action_mask()[row])
        observation["action_masks"][:] = -9  # as scripts do
        turns.append((agent, done))
        env.step(None if done else actions[agent])
        if row == 1 and not done:
            obs = rows.step(list(actions.values()))[0]
    assert turns == [(agent, tick == 3) for tick in range(4) for agent in actions]
    with pytest.raises(RuntimeError, match="call reset"):
        env.last()


def test_each_pettingzoo_agent_is_told_its_own_reward():
    env = PettingZooMicroRTSGridModeSharedMemVecEnv(2, 0, **SMALL, reward_weight=[0, 0, 7, 0, 0, 0])
    env.reset()
    train = np.zeros((16, 7), int)
    train[6] = 4, 0, 0, 0, 0, 3, 0  # player 0's base makes a worker above itself
    with pytest.raises(ValueError, match="112 numbers"):
        env.step(train[:3])
    rewards = []
    for action in (train, 0 * train, 0 * train, 0 * train):
        env.step(action)
        rewards.append(env.last()[1])
    assert rewards == [0, 7, 0, 0]


@pytest.mark.filterwarnings("ignore:There is no window")
@pytest.mark.parametrize("wrap", [lambda envs: envs, VecMonitor], ids=["bare", "monitored"])
def test_stable_baselines_records_a_video(tmp_path, monkeypatch, wrap):
    monkeypatch.delenv("DISPLAY", raising=False)
    envs = VecVideoRecorder(wrap(MicroRTSGridModeVecEnv(2, 0, **SMALL)), tmp_path, lambda step: step == 0)
    envs.reset()
    envs.step(np.zeros((2, 16, 7), int))
    assert [frame.shape for frame in envs.recorded_frames] == [(640, 640, 3)] * 2
    envs.close()
    assert next(tmp_path.glob("*.mp4")).stat().st_size > 0


@pytest.mark.parametrize("inside", ["", "maps"])
def test_maps_are_found_in_the_engines_folder(tmp_path, monkeypatch, inside):
    name = microrts_maps.ALL16x16_MAPS[1]
    monkeypatch.delenv(FOLDER_VARIABLE, raising=False)
    with pytest.raises(ValueError, match=f"Set {FOLDER_VARIABLE}"):
        MicroRTSGridModeVecEnv(2, 0, map_paths=[name])
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_text(MAP)
    assert MicroRTSGridModeVecEnv(2, 0, map_paths=[name], microrts_path=tmp_path / inside).width == 3

    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path / inside))
    assert MicroRTSGridModeVecEnv(2, 0, map_paths=[name.replace("/", "\\")]).width == 3
    assert MicroRTSGridModeVecEnv(2, 0).width == 16  # a built-in map still needs no file
    with pytest.raises(ValueError, match="has no such file"):
        MicroRTSGridModeVecEnv(2, 0, map_paths=["maps/missing.xml"])
    with pytest.raises(ValueError, match="is no folder"):
        MicroRTSGridModeVecEnv(2, 0, microrts_path=tmp_path / "missing")
