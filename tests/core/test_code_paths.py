from dataclasses import dataclass
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import pytest

import jaxenv
from jaxenv.kit import code_path, on_accelerator
from jaxenv.kit.code_paths import code_path_of
from jaxenv.wrappers.base import Wrapper
from tests.helpers import KEY
from tests.toys import Fuses

A_GPU = [SimpleNamespace(platform="gpu")]


@dataclass(frozen=True)
class PaysOnAnAccelerator(Wrapper):
    def advance(self, key, state, action, params=None):
        state, feedback = self.env.advance(key, state, action, params)
        return state, feedback.replace(reward=jnp.full_like(feedback.reward, on_accelerator()))


def takes_the_accelerators_path(devices):
    batch = jaxenv.Batch(PaysOnAnAccelerator(Fuses()), 2, devices=devices)
    state, ts = batch.reset(KEY)
    return bool(batch.step(state, batch.sample_action(KEY, ts))[1].reward.all())


@pytest.fixture
def machine_with_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    yield
    jax.clear_caches()


def test_a_batch_on_the_cpu_of_a_machine_with_a_gpu_takes_the_cpus_path(machine_with_a_gpu):
    cpu = jax.devices("cpu")
    assert takes_the_accelerators_path(None)
    assert not takes_the_accelerators_path(cpu)
    with jax.default_device(cpu[0]):
        assert not takes_the_accelerators_path(None)


def test_devices_choose_the_path_unless_one_was_chosen():
    with code_path_of(A_GPU):
        assert on_accelerator()
    with code_path(accelerator=False), code_path_of(A_GPU):
        assert not on_accelerator()


def test_compiled_code_is_not_shared_between_the_paths():
    with code_path(accelerator=False):
        assert not takes_the_accelerators_path(None)
    with code_path(accelerator=True):
        assert takes_the_accelerators_path(None)
