import multiprocessing
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pytest

import jaxenv
from jaxenv.core import registry
from jaxenv.kit import workers
from tests.toys import Drift, Fuses


def run_python(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result


def test_importing_and_making_touch_nothing():
    result = run_python("""
import os, sys, jax
from jax._src import xla_bridge
settings, variables = dict(jax.config.values), dict(os.environ)
import jaxenv
assert not [name for name in sys.modules if name.startswith("jaxenv.games.")]
assert all(jax.config.values[name] == value for name, value in settings.items())
assert not [name for name in os.environ.keys() - variables if name.startswith("XLA_")]
for name in jaxenv.registered():
    env = jaxenv.make(name)
    env.num_players, env.observation_spec, env.action_spec, jaxenv.Batch(env, 4096)
assert not xla_bridge.backends_are_initialized()
import gymnasium
assert "jaxenv/MicroRTS-v0" in gymnasium.registry
""")
    assert result.stdout == result.stderr == ""


@pytest.mark.slow
def test_the_core_and_the_command_work_without_gymnasium():
    result = run_python("""
import sys
sys.modules["gymnasium"] = None
import jaxenv, jaxenv.testing
from jaxenv.cli.main import main
from tests.toys import Fuses
jaxenv.register("fuses", Fuses)
jaxenv.make("microrts")
sys.exit(main(["bench", "fuses", "--num-envs", "8", "--steps", "2"]))
""")
    assert "game steps/s" in result.stdout


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=pytest.mark.slow)])
def test_a_worker_takes_gpu_memory_on_demand_and_its_parent_is_left_alone(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"This system has no {method}")
    env = {name: value for name, value in os.environ.items() if not name.startswith("XLA_")}
    command = [sys.executable, "-m", "tests.workers", method]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1], env=env, text=True)
    assert printed.split() == ["False", "default"]


@pytest.mark.parametrize(
    "chosen",
    [
        {"XLA_PYTHON_CLIENT_PREALLOCATE": "true"},
        {"XLA_PYTHON_CLIENT_MEM_FRACTION": ".1"},
        {"XLA_CLIENT_MEM_FRACTION": ".1"},
    ],
)
def test_a_worker_keeps_the_users_memory_settings(chosen, monkeypatch):
    monkeypatch.setattr(multiprocessing.current_process(), "name", "Worker-1")
    with mock.patch.dict(os.environ, chosen, clear=True):
        workers.share_gpu_among_workers()
        assert os.environ == chosen


def test_the_makefile_tests_the_newest_jax_that_is_allowed():
    root = Path(__file__).parents[1]
    (minor,) = re.findall(r"^NEWEST_JAX := 0\.(\d+)$", (root / "Makefile").read_text("utf-8"), re.MULTILINE)
    dependencies = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (requirement,) = (each for each in dependencies if each.startswith("jax>"))
    assert requirement.endswith(f",<0.{int(minor) + 1}")


def test_an_unknown_game_or_option_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'microrts'"):
        jaxenv.make("MicroRTs2")
    with pytest.raises(ValueError, match="Did you mean 'max_steps'"):
        jaxenv.make("microrts", max_step=3)


def test_registering_a_game(monkeypatch):
    monkeypatch.setattr(registry, "_games", {})
    jaxenv.register("fuses", Fuses)
    jaxenv.register("fuses", Fuses)
    jaxenv.register("drift", "tests.toys:Drift")
    assert jaxenv.registered() == ["drift", "fuses"]
    assert (jaxenv.make("fuses", max_steps=3), jaxenv.make("drift")) == (Fuses(max_steps=3), Drift())
    with pytest.raises(ValueError, match="is taken"):
        jaxenv.register("fuses", Drift)
