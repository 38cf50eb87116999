"""The parts of `make gpu`. Each is one `jaxenv` command in its own process, so a crash costs only that part.

python -m tests.gpu_report.parts ARGUMENT ...    # `jaxenv ARGUMENT ...` on the accelerator's code paths
"""

import sys
from pathlib import Path
from typing import NamedTuple

from jaxenv.cli import main, suite
from jaxenv.core.code_paths import code_path
from jaxenv.games import BUILT_IN
from jaxenv.training import built_in_configs

WHILE_FLAG = "--xla_gpu_enable_command_buffer=+WHILE"
MAIN_RECIPE = "microrts_16x16_gpu"
TRAINING_MINUTES = 5  # with compilation

# On a CPU the parts only show that they work, so they are tiny.
_REHEARSED_BENCH = ["--no-sweep", "--steps", "2", "--runs", "1"]
_REHEARSED_TRAINING = [
    *("--ppo.num_envs", "16", "--ppo.total_steps", "2048", "--ppo.minibatches", "2"),
    *("--network.precision", "bfloat16"),
]


class Part(NamedTuple):
    kind: str  # "check", "bench", "while" or "train"
    subject: str  # a game, a benchmark's case or a recipe

    @property
    def name(self):
        return f"{self.kind}-{self.subject}"

    def arguments(self, folder: Path, rehearsal: bool):
        """Of the `jaxenv` command, which writes into `folder`."""
        if self.kind == "check":
            return ["check", self.subject]
        if self.kind == "train":
            limits = ["--run.max_minutes", str(TRAINING_MINUTES), "--run.gif", "false"]
            limits += _REHEARSED_TRAINING if rehearsal else []
            return ["train", self.subject, "--out", str(folder / "run"), "--resume", *limits]
        return [
            "bench",
            "--all",
            self.subject,
            "--out",
            str(folder),
            *(_REHEARSED_BENCH if rehearsal else []),
        ]


def all_parts():
    """What matters most comes first, because a GPU may be lent for only a while."""
    recipes = [name for name in built_in_configs() if name.endswith("_gpu") and name != MAIN_RECIPE]
    return [
        *(Part("check", game) for game in BUILT_IN),
        Part("train", MAIN_RECIPE),
        *(Part("bench", case) for case in suite.available_cases()),
        *(Part("train", recipe) for recipe in recipes),
        *(Part("while", case) for case in suite.available_cases()),
    ]


if __name__ == "__main__":
    if sys.argv[1] == "check":  # which takes both paths by itself
        sys.exit(main.main(sys.argv[1:]))
    with code_path(accelerator=True):
        sys.exit(main.main(sys.argv[1:]))
