"""The commands of a release's pages are still accepted.

Together they would take hours, so each is stopped as its first episode begins. By then it has read its
options, config, maps, scenes and runs. Other tests run each kind of command to its end.
"""

import contextlib
import shlex
import shutil
from pathlib import Path

import jax
import pytest

import jaxenv
from jaxenv.cli.main import main
from tests.drive.scenes import as_bin, car, scene
from tests.promises.release import DRIVE_RUN, MICRORTS_RUN, RELEASE

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
LINES = (RELEASE / "commands.txt").read_text(encoding="utf-8").splitlines()
SLURM_TASK = {
    "SLURM_JOB_ID": "7",
    "SLURM_STEP_NODELIST": "127.0.0.1",
    "SLURM_NTASKS": "1",
    "SLURM_STEP_TASKS_PER_NODE": "1",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "SLURM_NODEID": "0",
}
MAP = """<rts.PhysicalGameState width="2" height="1"><terrain>00</terrain>
<players><rts.Player ID="0" resources="5"/><rts.Player ID="1" resources="5"/></players><units>
<rts.units.Unit type="Worker" ID="0" player="0" x="0" y="0" resources="0" hitpoints="1"/>
<rts.units.Unit type="Worker" ID="1" player="1" x="1" y="0" resources="0" hitpoints="1"/>
</units></rts.PhysicalGameState>"""


class Started(BaseException):
    """No command catches it."""


def stop(*_, **__):
    raise Started


@pytest.fixture
def users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(MICRORTS_RUN, "runs/first")
    shutil.copytree(DRIVE_RUN, "runs/drive")
    shutil.copytree(TESTS / "drive" / "prepared" / "format_1", "waymo/prepared")
    shutil.copy(TESTS / "viewer" / "replays" / "format_1.replay", "game.replay")
    Path("my_map.xml").write_text(MAP)
    Path("waymo/training").mkdir()
    for name in ("a", "b"):
        Path(f"waymo/training/{name}.bin").write_bytes(as_bin(scene(car(0), sdc=0)))


@pytest.mark.usefixtures("users_files")
@pytest.mark.parametrize("line", [line for line in LINES if not line.startswith("#")])
def test_a_released_command_starts(line, monkeypatch, capsys):
    monkeypatch.setattr(jaxenv.Environment, "begin", stop)
    monkeypatch.setattr(jax.distributed, "initialize", stop)
    if line.startswith("srun "):
        for name, value in SLURM_TASK.items():
            monkeypatch.setenv(name, value)
    arguments = shlex.split(line.removeprefix("srun ").removeprefix("jaxenv "))
    with contextlib.suppress(Started):
        assert main(arguments) == 0, capsys.readouterr().err
