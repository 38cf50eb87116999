"""What a policy has been trained on: its own run, and the runs that it started from or learnt from.

A level that any of them has seen is not unseen, so a checkpoint notes enough of each to find its levels.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxenv.training.algorithms.registry import BUILT_IN_ALGORITHMS
from jaxenv.training.config import Config
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.config_file import checked_config
from jaxenv.training.runs.config_paths import paths_from_run, with_moved_paths
from jaxenv.training.runs.contents import Notes
from jaxenv.wrappers.registry import NORMALIZERS


class Stage(NamedTuple):
    """One run, as far as it had got."""

    config: Config
    contents: Notes | None  # digests of its game's files, unless it is in format 1
    steps: int
    # It gives `uint32[env, 2]`, the key of each slot's last episode, or None if that tells no levels.
    read_slot_keys: Callable[[], np.ndarray | None]

    def as_notes(self, run: Path) -> dict[str, Any]:
        """What a later run, in the folder `run`, stores of it."""
        slot_keys = self.read_slot_keys()
        return {
            "config": self.config.model_dump(mode="json"),
            "paths": paths_from_run(self.config, run),
            "contents": self.contents,
            "steps": self.steps,
            "slot_keys": None if slot_keys is None else slot_keys.astype("<u4").tobytes().hex(),
        }


def stages_of(checkpoint: Checkpoint) -> list[Stage]:
    """The checkpoint's own run first, and then every earlier one."""
    notes = checkpoint.notes
    steps = notes.get("totals", {}).get("steps", 0)
    own = Stage(checkpoint.config, notes.get("contents"), steps, functools.partial(_slot_keys, checkpoint))
    return [own, *(_from_notes(each, checkpoint.run_folder) for each in notes.get("earlier_stages", ()))]


def _from_notes(notes: dict[str, Any], run: Path) -> Stage:
    config = with_moved_paths(checked_config(notes["config"]), run, notes["paths"])
    return Stage(config, notes["contents"], notes["steps"], functools.partial(_noted_slot_keys, notes))


def _noted_slot_keys(notes: dict[str, Any]) -> np.ndarray | None:
    stored = notes["slot_keys"]
    return None if stored is None else np.frombuffer(bytes.fromhex(stored), "<u4").reshape(-1, 2)


def _slot_keys(checkpoint: Checkpoint) -> np.ndarray | None:
    if "slot_keys" in checkpoint.notes:  # a baseline, which has no trainer
        return _noted_slot_keys(checkpoint.notes)
    config = checkpoint.config
    draws_are_known = config.algorithm in BUILT_IN_ALGORITHMS and not config.levels.replay
    if not (draws_are_known and (checkpoint.path / "trainer").is_dir()):
        return None
    num_normalizers = sum(wrapper.name in NORMALIZERS for wrapper in config.wrappers)
    name = "state.position.batch." + "inner." * num_normalizers + "key"
    slot_keys: np.ndarray = checkpoint.read(
        "trainer", np.zeros((config.ppo.num_envs, 2), np.uint32), within=name
    )
    return slot_keys
