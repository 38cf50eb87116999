"""A run's folder: its lock, what it may hold beforehand, and getting it ready without losing anything."""

import contextlib
import itertools
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import filelock
import tomli_w

from jaxenv.kit import atomic_write, folder_contents
from jaxenv.training.config import Config
from jaxenv.training.runs.checkpoints import (
    BEST_FOLDER,
    Checkpoint,
    DamagedCheckpointError,
    first_game_version,
    for_game_version,
    saved_checkpoints,
)
from jaxenv.training.runs.config_file import MAX_BYTES, as_toml, settings_in
from jaxenv.training.runs.evaluation_log import EVALUATIONS_FILE, read_evaluations
from jaxenv.training.runs.metrics import METRICS_FILE, read_metrics
from jaxenv.training.runs.processes import say
from jaxenv.training.runs.tensorboard_log import TENSORBOARD_FOLDER
from jaxenv.training.runs.wandb_log import WANDB_FOLDER

LOCK_FILE, CURVES_FILE, GIF_FILE = ".jaxenv.lock", "curves.png", "policy.gif"

_CONFIG_FILE, _SECOND_CONFIG_FILE = "config.toml", "config.resolved.toml"
_RESULTS = (
    METRICS_FILE,
    EVALUATIONS_FILE,
    TENSORBOARD_FOLDER,
    WANDB_FOLDER,
    BEST_FOLDER,
    CURVES_FILE,
    GIF_FILE,
)
_KEYS_OF_FORMAT_1 = {"seed", "game", "skip", "league", "levels", "network", "ppo", "run"}


class Findings(NamedTuple):
    """What a folder holds of a run."""

    checkpoint: Checkpoint | None = None  # the newest whole one
    damaged: tuple[DamagedCheckpointError, ...] = ()  # those that are newer still
    unsaved_config: Config | None = None  # of a run that was stopped before its first checkpoint


@contextlib.contextmanager
def locked(run: Path) -> Iterator[None]:
    """Keep other jobs out of a folder, which is made if need be. The system frees a killed job's lock."""
    if run.exists() and not run.is_dir():
        raise ValueError(f"{run} is a file, and a run needs a folder")
    new_folders = [folder for folder in (run, *run.parents) if not folder.exists()]
    run.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(run / LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(
            f"{run} is in use by another training job; let that one end, or choose another folder"
        ) from None
    try:
        yield
    finally:
        # A start that was refused leaves nothing behind. Only an empty folder can be removed like this.
        with contextlib.suppress(OSError):
            (run / LOCK_FILE).unlink()
        lock.release()
        with contextlib.suppress(OSError):
            for folder in new_folders:
                folder.rmdir()


def inspect_folder(run: Path, resume: bool) -> Findings:
    """Find what there is to resume, or raise if the folder may not be trained into. It changes nothing."""
    if all(path.name == LOCK_FILE for path in folder_contents(run)):
        return Findings()
    own_configs = [run / name for name in (_CONFIG_FILE, _SECOND_CONFIG_FILE) if _is_unedited(run / name)]
    holds_run = bool(saved_checkpoints(run) or own_configs)
    if holds_run and not resume:
        raise ValueError(f"{run} already holds a run; resume it, or choose another folder")
    if not holds_run and not _is_a_config(run / _CONFIG_FILE):
        raise ValueError(f"{run} is not empty, and holds no run; choose another folder")
    if not resume:
        raise ValueError(
            f"{run} is not empty; resume to train beside its config.toml, or choose another folder"
        )

    if saved_checkpoints(run):
        findings = _newest_whole_checkpoint(run)
        assert findings.checkpoint is not None
        read_metrics(run, findings.checkpoint.notes["totals"]["update"])  # so that a bad table stops it now
        read_evaluations(run)
        return findings
    updates = len(read_metrics(run))
    if updates > 1:  # the first update is always saved
        raise ValueError(
            f"{run} has the metrics of {updates:,} updates, and no checkpoint to resume them from. "
            "Put its checkpoints back, or choose another folder."
        )
    return Findings(unsaved_config=settings_in(own_configs[-1]) if own_configs else None)


def prepare_folder(run: Path, config: Config, findings: Findings) -> None:
    """Set aside whatever the run would overwrite, and write its config."""
    if findings.checkpoint is None:
        for path in (run / name for name in _RESULTS if (run / name).exists()):
            say(f"There is no checkpoint to resume, so {path} is kept as {_set_aside(path, 'earlier').name}.")
    elif findings.damaged:
        _set_aside_damaged(run, findings.damaged, findings.checkpoint)

    target = run / _CONFIG_FILE
    is_users_own = target.exists() and not _is_unedited(target) and not _is_of_format_1(target, findings)
    if is_users_own:
        target = run / _SECOND_CONFIG_FILE
        if target.exists() and not _is_unedited(target):
            _set_aside(target, "earlier")
    settings = as_toml(config).encode()
    with atomic_write(target) as file:
        file.write(_stamp(settings) + b"\n" + settings)


def _newest_whole_checkpoint(run: Path) -> Findings:
    damaged: list[DamagedCheckpointError] = []
    for path in reversed(saved_checkpoints(run.resolve())):
        try:
            checkpoint = Checkpoint.open_folder(path)
            checkpoint.verify()
            return Findings(checkpoint, tuple(damaged))
        except DamagedCheckpointError as error:
            damaged.append(error)
    causes = "; ".join(f"{error.path.name}: {error.cause}" for error in damaged)
    raise ValueError(
        f"{run} cannot be resumed, because every checkpoint is damaged ({causes}). "
        "Nothing was changed. Restore one from a copy, or choose another folder."
    )


def _set_aside_damaged(run: Path, damaged: tuple[DamagedCheckpointError, ...], whole: Checkpoint) -> None:
    for table in (run / METRICS_FILE, run / EVALUATIONS_FILE):
        if table.exists():  # its rows after the whole checkpoint are about to be made again
            with atomic_write(_free_name(table, "earlier")) as file:
                file.write(table.read_bytes())
    for error in damaged:
        say(
            f"The checkpoint {error.path} is damaged: {error.cause}. It is kept as "
            f"{_set_aside(error.path, 'damaged').name}, and the run goes on from update {whole.path.name}."
        )


def _set_aside(path: Path, label: str) -> Path:
    return path.rename(_free_name(path, label))


def _free_name(path: Path, label: str) -> Path:
    """Such as metrics.earlier.csv, and then metrics.earlier-2.csv."""
    labels = itertools.chain([label], (f"{label}-{number}" for number in itertools.count(2)))
    candidates = (path.with_name(f"{path.stem}.{each}{path.suffix}") for each in labels)
    return next(candidate for candidate in candidates if not candidate.exists())


def _stamp(settings: bytes) -> bytes:
    """The first line of a config that a run writes."""
    return b"# jaxenv keeps this file up to date, unless it has been edited. Checksum: %08x" % zlib.crc32(
        settings
    )


def _is_unedited(path: Path) -> bool:
    """Whether a config is just as a run wrote it."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    first_line, _, settings = path.read_bytes().partition(b"\n")
    return first_line == _stamp(settings)


def _is_a_config(path: Path) -> bool:
    try:
        settings_in(path)
    except (ValueError, OSError):
        return False
    return True


def _is_of_format_1(path: Path, findings: Findings) -> bool:
    """Whether a config without a stamp is the checkpoint's own, written out in full and without a comment."""
    if findings.checkpoint is None or not _is_a_config(path):
        return False
    text = path.read_text("utf-8-sig")
    tables = tomllib.loads(text)
    is_generated = tables.keys() == _KEYS_OF_FORMAT_1 and tomli_w.dumps(tables) == text
    settings = for_game_version(settings_in(path), first_game_version(findings.checkpoint.notes))
    return is_generated and settings == findings.checkpoint.stored_config
