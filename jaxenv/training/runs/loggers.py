"""The loggers to which a run can pass its metrics: TensorBoard, and Weights & Biases."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from jaxenv.kit import user_path
from jaxenv.training.runs.tensorboard_log import TENSORBOARD_FOLDER, TensorBoardLog, require_tensorboard
from jaxenv.training.runs.wandb_log import WandbLog, open_wandb, require_wandb


class Loggers:
    """All the loggers that a run has open, which may be none."""

    def __init__(self, logs: Sequence[TensorBoardLog | WandbLog]) -> None:
        self._logs = logs

    def log(self, steps: int, values: Mapping[str, float]) -> None:
        """Record `values`, by their names, as those after `steps` steps of training.

        A NaN, as where no episode ended, is left out. Several calls may have the same `steps`.
        """
        measured = {name: float(value) for name, value in values.items() if not math.isnan(value)}
        for log in self._logs:
            log.log(int(steps), measured)


def check_loggers(*, tensorboard: bool, wandb_project: str | None) -> None:
    """Raise a ValueError if a logger that is asked for lacks its extra, or the project's name is not valid.

    It writes nothing, so call it before any work. The arguments are those of `open_loggers`.
    """
    if tensorboard:
        require_tensorboard()
    if wandb_project:
        require_wandb(wandb_project)


@contextmanager
def open_loggers(
    folder: str | os.PathLike[str],
    *,
    tensorboard: bool,
    wandb_project: str | None,
    config: Mapping[str, Any],
    group: str | None,
    resumed_at_steps: int,
) -> Iterator[Loggers]:
    """Open a run's loggers for one sitting, and close them when the block ends.

    Args:
        folder: The run's folder, which must exist.
        tensorboard: Whether to write TensorBoard's files.
        wandb_project: The project in Weights & Biases. Without one, wandb is not even imported.
        config: The run's settings as plain values, for Weights & Biases.
        group: The name that the seeds of one experiment share in Weights & Biases, or None.
        resumed_at_steps: The steps of the checkpoint that the run goes on from, or 0 for a new run.
    """
    check_loggers(tensorboard=tensorboard, wandb_project=wandb_project)
    folder = user_path(folder)
    resumes = resumed_at_steps > 0
    logs: list[TensorBoardLog | WandbLog] = []
    with ExitStack() as stack:
        if wandb_project:  # first, because it may refuse to start
            logs.append(stack.enter_context(open_wandb(folder, wandb_project, config, group, resumes)))
        if tensorboard:
            first_step = resumed_at_steps + 1 if resumes else 0
            logs.append(stack.enter_context(closing(TensorBoardLog(folder / TENSORBOARD_FOLDER, first_step))))
        yield Loggers(logs)
