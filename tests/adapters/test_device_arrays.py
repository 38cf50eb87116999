import jax
import numpy as np
import pytest
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import JaxToTorch

from jaxenv.adapters import host_rows
from jaxenv.adapters.gymnasium import VectorEnv
from tests.helpers import assert_trees_equal
from tests.toys import NEVER, Dot, Fuses

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_device_arrays_hold_what_numpy_ones_do(mode):
    game = Fuses(levels=((1, 3), (2, 2), (NEVER, 1)), max_steps=4)
    device, host = (VectorEnv(game, 4, mode, device_arrays=choice) for choice in (True, False))
    assert_trees_equal(device.reset(seed=0), host.reset(seed=0))
    finals = 0
    for _ in range(8):
        found, expected = device.step(jax.numpy.ones(8, int)), host.step(np.ones(8, int))
        assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(found))
        dense, objects = (each[4].pop("final_obs", None) for each in (found, expected))
        for row in np.flatnonzero(expected[4].get("_final_obs", ())):
            assert_trees_equal({name: leaf[row] for name, leaf in dense.items()}, objects[row])
            finals += 1
        assert_trees_equal(found, expected)
    assert (finals > 0) == (mode is AutoresetMode.SAME_STEP)


def test_they_reach_torch_with_no_copy():
    envs = VectorEnv(Dot(), 4, device_arrays=True)
    envs.reset(seed=0)
    for array in envs.step(torch.ones(4, dtype=torch.int64))[:4]:
        assert torch.from_dlpack(array).data_ptr() == array.unsafe_buffer_pointer()


def test_gymnasiums_converter_works_through_an_episode_end():
    envs = JaxToTorch(VectorEnv(Dot(max_steps=1), 4, AutoresetMode.SAME_STEP, device_arrays=True))
    obs, _ = envs.reset(seed=0)
    _, _, _, truncated, info = envs.step(torch.zeros(4, dtype=torch.int32))
    assert truncated.all()
    assert torch.equal(info["final_obs"], obs)


@pytest.mark.parametrize("packed", [False, True])
def test_actions_on_the_device_are_checked_there(packed, monkeypatch):
    envs = VectorEnv(Fuses(), 1, packed=packed, device_arrays=True)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=r"player 1.* is 4"):
        envs.step(jax.numpy.array([0, 4]))
    monkeypatch.delattr(host_rows, "checked_rows")  # the check on the host
    assert envs.step(jax.numpy.array([1, 3]))[1].tolist() == [2, 4]
