"""Gymnasium's stock vector wrappers give on our VectorEnv what they give on its own."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector

from jaxenv.adapters.gymnasium import Env, VectorEnv
from tests.toys import Dot, Drift, Fuses

NEXT, SAME, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED


class Steer(Drift):
    action_spec = Drift.action_spec["push"]

    def transition(self, key, state, action, params):
        return super().transition(key, state, {"push": action, "gears": np.ones((3, 2), np.int32)}, params)


OBSERVATION_WRAPPERS = {
    "Transform": (Dot(), lambda envs: vector.TransformObservation(envs, lambda obs: obs // 2)),
    "Filter": (Fuses(), lambda envs: vector.FilterObservation(envs, ["step", "luck"])),
    "Flatten": (Fuses(), vector.FlattenObservation),
    "Grayscale": (Dot(), vector.GrayscaleObservation),
    "Resize": (Dot(), lambda envs: vector.ResizeObservation(envs, (3, 5))),
    "Reshape": (Dot(), lambda envs: vector.ReshapeObservation(envs, (60, 3))),
    "Rescale": (
        Dot(),
        lambda envs: vector.RescaleObservation(vector.DtypeObservation(envs, np.float32), -1.0, 1.0),
    ),
}
OTHER_WRAPPERS = {
    "ClipAction": (Steer(), vector.ClipAction),
    "RescaleAction": (Steer(), lambda envs: vector.RescaleAction(envs, np.float32(0), np.float32(5))),
    "TransformAction": (Steer(), lambda envs: vector.TransformAction(envs, np.negative)),
    "ClipReward": (Steer(), lambda envs: vector.ClipReward(envs, -1, 1)),
    "TransformReward": (Steer(), lambda envs: vector.TransformReward(envs, np.tanh)),
    "NormalizeReward": (Steer(), vector.NormalizeReward),
    "DictInfoToList": (Steer(), vector.DictInfoToList),
}
CASES = [
    pytest.param(Dot(), vector.NormalizeObservation, NEXT, id="NormalizeObservation"),
    *(
        pytest.param(*case, mode, id=f"{name}-{mode.value}")
        for name, case in OBSERVATION_WRAPPERS.items()
        for mode in (NEXT, DISABLED)
    ),
    *(
        pytest.param(*case, mode, id=f"{name}-{mode.value}")
        for name, case in OTHER_WRAPPERS.items()
        for mode in AutoresetMode
    ),
]


@pytest.mark.parametrize(("game", "wrap", "mode"), CASES)
def test_a_stock_wrapper_works(game, wrap, mode):
    ours = wrap(VectorEnv(game, 3, mode, "random"))
    theirs = wrap(SyncVectorEnv([lambda: Env(game)] * 3, autoreset_mode=mode))
    assert data_equivalence(ours.reset(seed=0)[0], theirs.reset(seed=0)[0])
    ours.action_space.seed(0)
    ends = 0
    for _ in range(14):
        action = ours.action_space.sample()
        result = ours.step(action.copy())
        assert data_equivalence(result[:4], theirs.step(action)[:4])
        done = result[2] | result[3]
        ends += done.sum()
        if mode is DISABLED and done.any():
            assert data_equivalence(*(envs.reset(options={"reset_mask": done})[0] for envs in (ours, theirs)))
    assert ends >= 3


@pytest.mark.parametrize("mode", [NEXT, SAME])
def test_recorded_statistics_equal_the_true_ones(mode):
    if mode is SAME and gymnasium.__version__.startswith("1.3."):
        pytest.skip("Gymnasium 1.3 drops a step from each episode in this mode")
    envs = vector.RecordEpisodeStatistics(VectorEnv(Fuses(levels=((2, 2), (5, 5))), 3, mode))
    envs.reset(seed=0)
    for _ in range(20):
        *_, terminated, _, info = envs.step(envs.action_space.sample())
        if terminated.any():
            true = info.get("final_info", info)
            assert (info["episode"]["r"] == true["episode_return"])[terminated].all()
            assert (info["episode"]["l"] == true["episode_length"])[terminated].all()
    assert set(envs.length_queue) == {2, 5}


def test_record_video_writes_a_file(tmp_path):
    envs = vector.RecordVideo(VectorEnv(Dot(), 2, render_mode="rgb_array"), str(tmp_path / "videos"))
    envs.reset(seed=0)
    for _ in range(4):
        envs.step(np.zeros(2, int))
    envs.close()
    assert [path.stat().st_size > 0 for path in (tmp_path / "videos").glob("*.mp4")] == [True]
