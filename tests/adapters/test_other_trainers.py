"""The trainers of `examples/` that are written with other libraries."""

import re
import runpy
import subprocess
import sys

import pytest

from tests.test_examples import EXAMPLES

pytestmark = pytest.mark.slow

LEARNT = 70  # random play returns less than 30


@pytest.mark.parametrize(("example", "updates"), [("torch_ppo", 16), ("torchrl_ppo", 10)])
def test_it_learns_pistonball(example, updates):
    assert runpy.run_path(str(EXAMPLES / f"{example}.py"))["train"](updates, seed=0) > LEARNT


@pytest.mark.long
def test_rllib_learns_pistonball():
    """In a process of its own, where the example binds Ray to the loopback interface before importing it."""
    pytest.importorskip("ray", reason="the example says what to install")
    command = [sys.executable, EXAMPLES / "rllib_ppo.py", "--updates", "5"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.findall(r"mean return (\S+)", printed)[-1]) > LEARNT


@pytest.mark.long
def test_stable_baselines3_learns_drive_from_packed_rows():
    before, after = runpy.run_path(str(EXAMPLES / "sb3_drive.py"))["main"]()
    assert after > before + 0.2
