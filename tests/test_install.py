"""A wheel and a git URL, each in a fresh environment outside the checkout, used as the README says."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from jaxenv.training import built_in_configs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
AS_A_USER = {
    name: value for name, value in os.environ.items() if not name.startswith(("JAX", "XLA", "PYTHON"))
}
TINY = "--game.n_pistons 3 --game.max_steps 8 --ppo.num_envs 4 --ppo.total_steps 256 --run.gif false"
WHAT_IS_PACKED = """
import importlib.resources, jaxenv.training
print(jaxenv.__file__, importlib.resources.files("jaxenv").joinpath("py.typed").is_file())
print(*jaxenv.training.built_in_configs())
"""


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("jaxenv-*-py3-none-any.whl"))


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, pytest.param(git_url, marks=pytest.mark.long)])
def test_it_installs_without_a_compiler_and_runs_trains_and_watches(source, tmp_path):
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")

    def run(program, *arguments):
        result = subprocess.run(
            [programs / program, *arguments],
            cwd=tmp_path,
            env=AS_A_USER,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    venv.create(tmp_path / "env", with_pip=True)
    run("pip", "install", "-q", "--no-compile", "--only-binary", ":all:", source(tmp_path))
    location, configs = run("python", "-c", WHAT_IS_PACKED).splitlines()
    assert location.startswith(str(tmp_path))
    assert location.endswith("True")
    assert configs.split() == list(built_in_configs())

    assert "4 episodes finished" in run("jaxenv", "run", "sc2", "--num-envs", "4", "--seconds", "2")
    run("jaxenv", "train", "pistonball", "--out", "run", *TINY.split())
    run("jaxenv", "watch", "run")
    assert '"step": 0' in (tmp_path / "watch.html").read_text("utf-8")
