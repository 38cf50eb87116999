"""The `jaxenv` command with the toy games, as a process of its own."""

import functools
import subprocess
import sys
from pathlib import Path

import jaxenv
from jaxenv.cli.main import main
from tests.training.games import Cues


def start(*arguments, env=None):
    command = [sys.executable, "-m", __name__, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE, text=True, env=env
    )


if __name__ == "__main__":
    from jaxlib import _jax

    # Gloo would listen wherever the host's name points.
    _jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
    jaxenv.register("cues", Cues)
    sys.exit(main())
