"""An install from a git URL into a fresh environment outside the checkout, used as the README says."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

from jaxenv.training import built_in_configs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
AS_A_USER = {
    name: value for name, value in os.environ.items() if not name.startswith(("JAX", "XLA", "PYTHON"))
}
TINY = "--game.n_pistons 2 --game.max_steps 8 --ppo.num_envs 4 --ppo.total_steps 256 --run.gif false"
WHAT_IS_PACKED = """
import jaxenv.training
print(*jaxenv.__path__)
print(*jaxenv.training.built_in_configs())
"""


def repository_of_the_package(folder):
    """A git URL of the files as they are now, committed or not."""
    for name in ("jaxenv", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
    return f"git+{folder.as_uri()}"


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


def test_it_installs_without_a_compiler_and_trains_and_watches(tmp_path):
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
    run(
        "pip",
        "install",
        "-q",
        "--no-compile",
        "--only-binary",
        ":all:",
        repository_of_the_package(tmp_path / "source"),
    )
    location, configs = run("python", "-c", WHAT_IS_PACKED).splitlines()
    assert Path(location).is_relative_to(tmp_path / "env")
    assert files_in(Path(location)) >= files_in(tmp_path / "source" / "jaxenv")
    assert configs.split() == list(built_in_configs())

    run("jaxenv", "train", "pistonball", "--out", "run", *TINY.split())
    run("jaxenv", "eval", "baseline:pistonball", "--games", "2", "--max-steps", "8")
    run("jaxenv", "watch", "run")
    assert '"step": 0' in (tmp_path / "watch.html").read_text("utf-8")
