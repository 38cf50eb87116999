"""The checkpoint format: a folder with a JSON header, and orbax items that each map names to arrays."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import uuid
import weakref
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxenv.core import registry
from jaxenv.core.specs import PyTree
from jaxenv.kit import atomic_write, require_int, sync_folder
from jaxenv.training.config import Config
from jaxenv.training.runs.baselines import run_path
from jaxenv.training.runs.checkpoint_items import file_digest, files_of, named_leaves, read_item, write_item
from jaxenv.training.runs.config_file import checked_config
from jaxenv.training.runs.config_paths import paths_from_run, with_moved_paths
from jaxenv.training.runs.seeds import is_seed_folder

FORMAT, FORMAT_VERSION = "jaxenv checkpoint", 2
MAX_HEADER_BYTES = 64 * 2**20
MAX_POLICY_BYTES = 8 * 2**30

BEST_FOLDER = "best"  # in a run's folder. Like a run, it has a folder of checkpoints.

_HEADER = "jaxenv.json"
_KEEP = "keep"  # a checkpoint that has a file of this name is never dropped

_open_checkpoints: "weakref.WeakSet[Checkpoint]" = weakref.WeakSet()


class DamagedCheckpointError(ValueError):
    """A checkpoint's files are not as they were written."""

    def __init__(self, path: Path, cause: str) -> None:
        has_older = path in saved_checkpoints(path.parent.parent)[1:]
        advice = " Move it away to use the one before it." if has_older else ""
        super().__init__(f"The checkpoint {path} is damaged: {cause}.{advice}")
        self.path = path
        self.cause = cause

    def __reduce__(self) -> Any:
        return type(self), (self.path, self.cause)


class MisfitError(ValueError):
    """A checkpoint's arrays are not those that are needed."""

    def __init__(self, path: Path, misfit: str) -> None:
        super().__init__(f"{path} does not fit this game's options: its {misfit}")
        self.path = path
        self.misfit = misfit

    def __reduce__(self) -> Any:
        return type(self), (self.path, self.misfit)


def saved_checkpoints(run: Path) -> list[Path]:
    """Those that were written to the end, oldest first."""
    found = (path for path in (run / "checkpoints").glob("*") if path.name.isdecimal())
    return sorted(found, key=lambda path: int(path.name))


def save_checkpoint(
    run: Path,
    update: int,
    config: Config,
    notes: dict[str, Any],
    items: dict[str, PyTree],
    *,
    keep: int | None = None,
    for_good: bool = False,
) -> None:
    """Write a checkpoint whole or not at all, and drop the oldest once it is on the disk.

    Args:
        run: The folder in whose `checkpoints` it goes.
        update: Its name.
        config: The run's.
        notes: JSON values for its header.
        items: Trees of arrays, by name.
        keep: How many stay, with this one and beside those that stay for good. By default as in `config`.
        for_good: Whether this one is never dropped.
    """
    folder = run.resolve() / "checkpoints"
    drafts, target = folder / ".draft", folder / str(update)
    draft = drafts / uuid.uuid4().hex  # a failed save may still be writing in the background
    for leftover in [drafts, *folder.glob(".discarded*")]:
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        write_checkpoint(draft, config, notes | {"paths": paths_from_run(config, run)}, items)
        if for_good:
            (draft / _KEEP).touch()
            sync_folder(draft)
        draft.rename(target)
        sync_folder(folder)
        sync_folder(folder.parent)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    others = [
        path for path in saved_checkpoints(run.resolve()) if path != target and not (path / _KEEP).exists()
    ]
    for old in others[::-1][(keep or config.run.keep_checkpoints) - 1 :]:
        # It is renamed first, so that nobody sees half of it. Windows refuses that while it is being read.
        with contextlib.suppress(PermissionError):
            shutil.rmtree(old.rename(folder / f".discarded-{old.name}"), ignore_errors=True)


def write_checkpoint(draft: Path, config: Config, notes: dict[str, Any], items: dict[str, PyTree]) -> None:
    """Write a checkpoint's files into a new folder."""
    draft.mkdir(parents=True)
    digests = {}
    for item, tree in items.items():
        write_item(draft / item, tree)
        digests[item] = {name: file_digest(path) for name, path in files_of(draft / item).items()}
    content = {"config": config.model_dump(mode="json"), "notes": notes, "items": digests}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, **content, "digest": _text_digest(content)}
    with atomic_write(draft / _HEADER) as file:
        file.write(json.dumps(header, indent=1).encode())


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """An open checkpoint. It keeps its policy, so that can be read even after the run has dropped it."""

    path: Path
    config: Config  # with the files that have moved along with the run at their new places
    stored_config: Config  # as it was written, with any options that keep its game as it was
    run_id: str  # the same for all checkpoints of a run, and of its copies
    notes: Any
    digests: dict[str, dict[str, str]]  # of each file of each item
    policy_files: dict[str, bytes] = field(repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> "Checkpoint":
        """A checkpoint, a baseline, or a run's latest. No older one stands in for a damaged one."""
        given = run_path(path).resolve()
        while True:
            latest = (saved_checkpoints(given) or [given])[-1]
            try:
                checkpoint = cls.open_folder(latest)
            except (ValueError, OSError):
                if os.path.lexists(latest):
                    raise
            else:
                if latest.exists():
                    return checkpoint
            # The folder is gone. A run that is training has dropped it for a newer one, or it never was.
            if latest == given:
                return _still_open(given)

    @classmethod
    def open_folder(cls, path: Path) -> Self:
        """The checkpoint at this absolute path. Its items are verified only when they are read."""
        content = _read_header(path)
        try:
            stored = checked_config(content["config"])
        except ValueError as error:
            raise ValueError(f"{path} has a config that this jaxenv cannot use: {error}") from None
        notes = content["notes"]
        stored = for_game_version(stored, first_game_version(notes))
        config = with_moved_paths(stored, path.parent.parent, notes.get("paths", {}))
        run_id = notes.get("run_id") or _id_from_settings(content["config"])
        files = files_of(path / "policy")
        if sum(file.stat().st_size for file in files.values()) > MAX_POLICY_BYTES:
            raise DamagedCheckpointError(path, f"its policy is larger than {MAX_POLICY_BYTES >> 30} GiB")
        policy_files = {name: file.read_bytes() for name, file in files.items()}
        checkpoint = cls(path, config, stored, run_id, notes, content["items"], policy_files)
        if path.exists():
            _open_checkpoints.add(checkpoint)
        return checkpoint

    @property
    def run_folder(self) -> Path:
        """The folder of the run that wrote it."""
        holder = self.path.parent.parent
        return holder.parent if "score" in self.notes else holder  # only a best one has a score

    def verify(self) -> None:
        """Raise a DamagedCheckpointError unless every file is as it was written."""
        for item in self.digests:
            self._verify_item(self.path, item)

    def read(self, item: str, template: PyTree, within: str = "") -> PyTree:
        """An item as NumPy arrays, in the structure and shapes of `template`.

        With `within`, only the arrays whose names begin with that are read, as if it were not there.
        """
        stored = self._arrays(item).items()
        arrays = {name.removeprefix(within): leaf for name, leaf in stored if name.startswith(within)}
        wanted = named_leaves(template)
        needs = {name: _describe(leaf) for name, leaf in wanted.items() if leaf.size}
        has = {name: _describe(leaf) for name, leaf in arrays.items()}
        misfits = [name for name in needs | has if needs.get(name) != has.get(name)]
        if misfits:
            name = min(misfits)
            found, needed = has.get(name, "missing"), needs.get(name, "none")
            raise MisfitError(self.path, f"{within}{name} is {found}, where {needed} is needed")
        leaves = [arrays.get(name, np.zeros(leaf.shape, leaf.dtype)) for name, leaf in wanted.items()]
        return jax.tree.unflatten(jax.tree.structure(template), leaves)

    def _arrays(self, item: str) -> dict[str, np.ndarray]:
        try:
            self._verify_item(self.path, item)
            arrays = read_item(self.path / item)
        except Exception:  # orbax raises many kinds for files that vanish under it
            if self.path.exists():
                raise
        if self.path.exists():
            return arrays
        if item != "policy":
            raise ValueError(
                f"{self.path} was removed while it was being read; its run may still be training"
            )
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in self.policy_files.items():
                copy = Path(scratch, item, name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(content)
            self._verify_item(Path(scratch), item)
            return read_item(Path(scratch, item).resolve())

    def _verify_item(self, folder: Path, item: str) -> None:
        files = files_of(folder / item)
        for name, digest in self.digests[item].items():
            if name not in files:
                raise DamagedCheckpointError(self.path, f"{item}/{name} is missing")
            if file_digest(files[name]) != digest:
                raise DamagedCheckpointError(self.path, f"{item}/{name} has changed")


def first_game_version(notes: dict[str, Any]) -> object:
    """The `version` of the game with which a checkpoint's run began."""
    return notes.get("first_game_version", notes.get("game", {}).get("version"))


def for_game_version(config: Config, version: object) -> Config:
    """The config with the options under which today's game plays as that `version` did."""
    options = registry.upgraded_options(config.game.name, version, config.game.options)
    return config.model_copy(update={"game": config.game.model_copy(update=options)})


def _still_open(path: Path) -> Checkpoint:
    """A reader that holds a checkpoint may ask for it again by its path, after its run has dropped it."""
    for checkpoint in _open_checkpoints:
        if checkpoint.path == path:
            return checkpoint
    raise ValueError(f"There is no checkpoint in {path}")


def _read_header(path: Path) -> dict[str, Any]:
    """The header's config, notes and items, which its checksum covers."""
    if not (path / _HEADER).is_file():
        if path.parent.name == "checkpoints" and os.path.lexists(path):
            raise DamagedCheckpointError(path, f"it has no {_HEADER}")
        experiment, within = (path.parent, f"/{BEST_FOLDER}") if path.name == BEST_FOLDER else (path, "")
        seeds = sorted(each.name + within for each in experiment.glob("*") if is_seed_folder(each))
        advice = f". There is a run for each seed, so name one of them: {', '.join(seeds)}" if seeds else ""
        raise ValueError(f"There is no checkpoint in {path}{advice}")
    if (path / _HEADER).stat().st_size > MAX_HEADER_BYTES:
        raise DamagedCheckpointError(path, f"{_HEADER} is larger than {MAX_HEADER_BYTES >> 20} MiB")
    try:
        header = json.loads((path / _HEADER).read_text("utf-8-sig"))
        version = require_int("format_version", header["format_version"], 1)
        if version <= FORMAT_VERSION:
            content = {name: header[name] for name in ("config", "notes", "items")}
            if _text_digest(content) != header["digest"]:
                raise ValueError("its checksum differs")
            return content
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedCheckpointError(path, f"{_HEADER} cannot be used ({error})") from None
    raise ValueError(
        f"{path} is in a newer format, version {version}, and this jaxenv reads up to {FORMAT_VERSION}"
    )


def _id_from_settings(tables: dict[str, Any]) -> str:
    """Format 1 has no id, so a run is known by the settings that stay the same when it is resumed."""
    ppo = tables.get("ppo", {}) | {"total_steps": None}
    network = tables.get("network", {}) | {"precision": None}
    return _text_digest(tables | {"run": None, "ppo": ppo, "network": network})


def _describe(leaf: Any) -> str:
    return f"{leaf.dtype}{list(leaf.shape)}"


def _text_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
