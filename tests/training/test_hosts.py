"""After one step of Adam its first moment is a tenth of the gradient, so checkpoints show the gradients."""

import contextlib
import os
import signal
import socket
import time

import jax
import numpy as np
import pytest

from jaxenv.training import load_config, make_trainer, read_metrics, train
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.run_folder import LOCK_FILE, locked
from jaxenv.training.runs.snapshots import load_snapshot
from tests.marks import long_case
from tests.training.command import start

pytestmark = pytest.mark.slow

CONFIG = """
game = {name = "cues"}
league = {opponents = ["random"], self_play = 1}  # so the devices differ in their numbers of samples
network = {width = 8, memory = "gru"}
run = {gif = false}
[ppo]
total_steps = 48
num_envs = 8
rollout_steps = 6
sequence_steps = 3
epochs = 1
minibatches = 1
max_gradient_norm = 1e9
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "config.toml").write_text(CONFIG)
    return tmp_path / "config.toml"


def first_moment(run):
    checkpoint = Checkpoint.open(run)
    state = load_snapshot(checkpoint, make_trainer(checkpoint.config)).state
    return np.hstack([leaf.ravel() for leaf in jax.tree.leaves(state.optimizer[1].mu)])


def trained(config, devices, overrides=None):
    run = config.with_name(f"{devices} devices")
    train(load_config(config, overrides), run, devices=jax.devices()[:devices], progress=False, resume=True)
    return run


def assert_same_gradient(run, reference):
    expected = first_moment(reference)
    assert np.abs(expected).max() > 0.01
    np.testing.assert_allclose(first_moment(run), expected, rtol=1e-4, atol=1e-7)
    assert read_metrics(run)[0]["agent_steps"] == read_metrics(reference)[0]["agent_steps"]


@pytest.mark.parametrize(
    "overrides", [long_case({}), {"ppo.minibatches": 2, "ppo.epochs": 2}], ids=["one step", "epochs"]
)
def test_two_devices_give_the_gradient_of_one(config, overrides):
    assert_same_gradient(trained(config, 2, overrides), trained(config, 1, overrides))


@contextlib.contextmanager
def two_processes(config, run, *more):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = "train", config, "--out", run, "--coordinator", address, "--num-processes", 2, *more
    env = {**os.environ, "JAX_NUM_CPU_DEVICES": "1", "JAX_PLATFORMS": "cpu"}
    processes = [start(*arguments, "--process-id", index, env=env) for index in range(2)]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.communicate()


def errors_of_both(config, run, *more, status=0):
    with two_processes(config, run, *more) as processes:
        errors = [process.communicate(timeout=600)[1] for process in processes]
        assert [process.returncode for process in processes] == [status, status], errors
    return errors


def test_two_processes_give_the_gradient_of_one_device_and_resume_from_one_whole_checkpoint(config):
    run = config.with_name("two processes")
    errors_of_both(config, run)
    assert_same_gradient(run, trained(config, 1))
    (run / "checkpoints" / "2").mkdir()
    assert "is kept as 2.damaged" in errors_of_both(config, run, "--resume", "--ppo.total_steps", 96)[0]
    assert_same_gradient(run, trained(config, 1, {"ppo.total_steps": 96}))
    assert [row["update"] for row in read_metrics(run)] == [1, 2]


def test_every_process_of_a_second_job_is_refused(config):
    with locked(config.with_name("run")):
        errors = errors_of_both(config, config.with_name("run"), "--resume", status=2)
    assert all("is in use by another training job" in each for each in errors)


def test_sigterm_stops_processes_that_have_not_finished_compiling(config):
    run = config.with_name("run")
    with two_processes(config, run, "--ppo.total_steps", 10**9) as processes:
        while not (run / LOCK_FILE).exists():
            assert processes[0].poll() is None, processes[0].stderr.read()
            time.sleep(0.01)
        for process in processes:
            process.terminate()
        assert [process.wait(timeout=120) for process in processes] == [-signal.SIGTERM] * 2
