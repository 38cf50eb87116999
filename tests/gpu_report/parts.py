"""The parts of `make gpu`. Each runs in a process of its own, so a crash costs only that part.

python -m tests.gpu_report.parts ARGUMENT ...    # `jaxenv ARGUMENT ...`, or `resume` with those of `train`
"""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from jaxenv.cli import main, suite
from jaxenv.games import BUILT_IN
from jaxenv.kit import code_path
from jaxenv.training import built_in_configs, load_policy

COMMAND = [sys.executable, "-m", "tests.gpu_report.parts"]
WHILE_FLAG = "--xla_gpu_enable_command_buffer=+WHILE"
MAIN_RECIPE = "microrts_16x16_gpu"
TRAINING_MINUTES = 5  # with compilation

_FOUR_UPDATES = ["--ppo.num_envs", "256", "--ppo.total_steps", "32768", "--game.map", "MoveToBeacon"]
# On a CPU the parts only show that they work, so they are tiny.
_REHEARSED_BENCH = ["--no-sweep", "--steps", "2", "--runs", "1"]
_REHEARSED_TRAINING = [
    *("--ppo.num_envs", "4", "--ppo.total_steps", "512", "--ppo.minibatches", "2"),
    *("--network.precision", "bfloat16"),
]


class Part(NamedTuple):
    kind: str  # "check", "bench", "while", "train", "tuned" or "resume"
    subject: str  # a game, a benchmark's case or a recipe

    @property
    def name(self):
        return f"{self.kind}-{self.subject}"

    def arguments(self, folder: Path, rehearsal: bool):
        """For COMMAND, which writes into `folder`."""
        if self.kind == "check":
            return ["check", self.subject]
        if self.kind in ("bench", "while"):
            sizes = _REHEARSED_BENCH if rehearsal else []
            return ["bench", "--all", self.subject, "--out", str(folder), *sizes]
        run = [self.subject, "--out", str(folder / "run"), "--resume", "--run.gif", "false"]
        if self.kind == "resume":
            return ["resume", *run, *(_REHEARSED_TRAINING if rehearsal else _FOUR_UPDATES)]
        settings = ["--run.max_minutes", str(TRAINING_MINUTES), "--run.repeatable", str(self.kind != "tuned")]
        return ["train", *run, *settings, *(_REHEARSED_TRAINING if rehearsal else [])]


def all_parts():
    """What matters most comes first, because a GPU may be lent for only a while."""
    recipes = [name for name in built_in_configs() if name.endswith("_gpu") and name != MAIN_RECIPE]
    return [
        *(Part("check", game) for game in BUILT_IN),
        Part("train", MAIN_RECIPE),
        *(Part("bench", case) for case in suite.available_cases()),
        *(Part("train", recipe) for recipe in recipes),
        Part("resume", "sc2_gpu"),
        Part("tuned", MAIN_RECIPE),
        *(Part("while", case) for case in suite.available_cases()),
    ]


def compare_resumed(recipe, _out, run, *settings):
    """Trains once unbroken, and once in two processes. The exit status says whether the weights differ."""
    unbroken, after_one_update = f"{run}-unbroken", ["--run.max_minutes", "1e-9"]
    for out, limit in [(unbroken, []), (run, after_one_update), (run, [])]:
        subprocess.run([*COMMAND, "train", recipe, "--out", out, *settings, *limit], check=True)
    weights = (jax.tree.leaves(load_policy(each).params) for each in (unbroken, run))
    same = all(map(np.array_equal, *weights))
    print(f"`{recipe}`, resumed: {'the same weights as' if same else 'FAILED. Other weights than'} unbroken")
    return int(not same)


def run_command(command, *arguments):
    if command == "resume":
        return compare_resumed(*arguments)
    if command != "train":
        return main.main([command, *arguments])
    with code_path(accelerator=True):  # which a rehearsal would not take otherwise
        return main.main([command, *arguments])


if __name__ == "__main__":
    sys.exit(run_command(*sys.argv[1:]))
