"""A run's config and metrics for Weights & Biases, and nothing else of the machine that it trains on."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxenv.kit import atomic_write

WANDB_FOLDER = "wandb"  # in a run's folder; wandb chooses this name

_ID_FILE = "run_id.txt"
_STEPS = "steps"

# wandb acts on these two before it looks at a run's settings, and keeps them for the whole process.
_ENVIRONMENT = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_DOCKER": "",  # without a value, it asks Kubernetes for the name of the image
}

_ONLY_CONFIG_AND_METRICS = {
    # Code and git
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "disable_job_creation": True,
    "label_disable": True,
    "x_save_requirements": False,
    # Output
    "console": "off",
    "sync_tensorboard": False,
    # The host. The last three also stop every probe, that of the cloud's metadata address among them.
    "host": "",
    "sagemaker_disable": True,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
}


def require_wandb(project: str) -> None:
    """Raise unless the extra is installed and `project` can be a project's name. It contacts nothing."""
    wandb = _import_wandb()
    try:
        wandb.Settings(project=project)
    except wandb.Error as error:
        raise ValueError(f"run.wandb: {error}") from None


class WandbLog:
    """Passes metrics to a W&B run that has been started."""

    def __init__(self, run: Any) -> None:
        self._run = run
        # W&B drops whatever is logged behind its own step counter, as all would be after a resume from an
        # older checkpoint. So that counter is left to count calls, and the charts are drawn against ours.
        run.define_metric(_STEPS)
        run.define_metric("*", step_metric=_STEPS)

    def log(self, steps: int, values: Mapping[str, float]) -> None:
        """Record `values`, by their names, as those after `steps` steps of training."""
        self._run.log({**values, _STEPS: steps})


@contextmanager
def open_wandb(
    folder: Path, project: str, config: Mapping[str, Any], group: str | None, resumes: bool
) -> Iterator[WandbLog]:
    """Start a W&B run, and finish it when the block ends: as failed, if the block raises.

    Args:
        folder: The run's folder, which gives the W&B run its name and keeps its id and its files.
        project: The W&B project.
        config: The run's settings, as plain values.
        group: The name that the seeds of one experiment share, or None.
        resumes: Whether to continue the folder's W&B run, if it has one.
    """
    wandb = _import_wandb()
    folder = folder.resolve()
    try:
        run = wandb.init(
            project=project,
            group=group,
            name=folder.name,
            id=_run_id(folder / WANDB_FOLDER / _ID_FILE, resumes),
            resume="allow",
            reinit="create_new",  # a run that the user's program has open stays its own
            dir=folder,
            config=dict(config),
            settings=wandb.Settings(quiet=True, use_dot_wandb=False, **_ONLY_CONFIG_AND_METRICS),
        )
    except wandb.Error as error:
        raise ValueError(
            f"Weights & Biases did not start: {str(error).rstrip('.')}. "
            "To log to the run's folder alone, set WANDB_MODE=offline."
        ) from None
    exit_code = 1
    try:
        run.config.update(dict(config), allow_val_change=True)  # a resumed run may have new limits
        yield WandbLog(run)
        exit_code = 0
    finally:
        run.finish(exit_code=exit_code)


def _import_wandb() -> ModuleType:
    os.environ.update(_ENVIRONMENT)
    try:
        import wandb
    except ImportError:
        raise ValueError('run.wandb needs an extra: pip install "jaxenv[wandb]"') from None
    return wandb


def _run_id(path: Path, resumes: bool) -> str:
    """The id that `path` keeps, or else a new one, which it keeps from now on."""
    if resumes and path.exists():
        run_id = path.read_text("utf-8-sig", errors="replace").strip()
        if not re.fullmatch(r"[\w-]{1,64}", run_id, re.ASCII):
            raise ValueError(f"{path} no longer holds the id of a W&B run; remove it to start a new one")
        return run_id
    run_id = uuid.uuid4().hex
    path.parent.mkdir(exist_ok=True)
    with atomic_write(path) as file:
        file.write(f"{run_id}\n".encode())
    return run_id
