"""Runs a script in the original's environment, which cannot hold JAX."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-nmmo" / "bin" / "python"


def in_the_original(script, **arguments):
    """A process for each call, because the original keeps tables and paths between games."""
    if not PYTHON.exists():
        raise SystemExit("Run tests/oracles/install_nmmo.sh first")
    with tempfile.TemporaryDirectory() as folder:  # it writes its maps there
        command = [PYTHON, "-m", f"tests.oracles.{script}", json.dumps(arguments)]
        environment = {**os.environ, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])
