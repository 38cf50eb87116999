"""An experiment's folder, which holds a run for each seed."""

import re
from pathlib import Path

from jaxenv.training.config import Config

_SEED_FOLDER = re.compile(r"seed-\d+")


def seed_folder(experiment: Path, seed: int) -> Path:
    """Where that seed's run lies."""
    return experiment / f"seed-{seed}"


def is_seed_folder(path: Path) -> bool:
    """Whether it is named as a seed's run is."""
    return _SEED_FOLDER.fullmatch(path.name) is not None


def with_runs_of_own_seed(config: Config) -> Config:
    """Where `init` or `teacher.policy` is an experiment's folder, it becomes the run of the same seed."""

    def own_run(name: str | None) -> str | None:
        if name is None or not Path(name).is_absolute():
            return name
        own = seed_folder(Path(name), config.seed)
        return str(own) if own.is_dir() else name

    teacher = config.teacher.model_copy(update={"policy": own_run(config.teacher.policy)})
    return config.model_copy(update={"init": own_run(config.init), "teacher": teacher})
