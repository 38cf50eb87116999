"""The trained policies that come with the package. `baseline:RECIPE` names one in place of a run's folder."""

import os
import re
from pathlib import Path

from jaxenv.kit import require_choice, user_path

FOLDER = Path(__file__).parents[2] / "baselines"
"""It holds a checkpoint for each recipe, with the policy and without the trainer's state."""

_NAME = re.compile(r"\s*baseline\s*:\s*(.*?)\s*", re.IGNORECASE)


def baselines() -> list[str]:
    """The names of the trained policies that come with the package, such as "baseline:microrts_8x8"."""
    return [f"baseline:{recipe}" for recipe in _recipes()]


def baseline_named(name: str | os.PathLike[str]) -> str | None:
    """The name as `baselines` spells it, or None if it is a path. An unknown recipe raises a ValueError."""
    match = _NAME.fullmatch(name) if isinstance(name, str) else None
    if match is None:
        return None
    require_choice("baseline", match[1].lower(), _recipes())
    return f"baseline:{match[1].lower()}"


def run_path(name: str | os.PathLike[str]) -> Path:
    """The folder of a baseline, or else the path that was given."""
    baseline = baseline_named(name)
    return user_path(name) if baseline is None else FOLDER / baseline.partition(":")[2]


def _recipes() -> list[str]:
    return sorted(header.parent.name for header in FOLDER.glob("*/jaxenv.json"))
