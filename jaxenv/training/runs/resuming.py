"""Whether a config goes on with the run in a folder. Files count by their contents, and not their paths."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxenv.core.levels import count_levels
from jaxenv.training.algorithms.state_parts import batch_state_in
from jaxenv.training.config import Config
from jaxenv.training.runs.baselines import baseline_named
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.config_file import flat_settings
from jaxenv.training.runs.config_paths import paths_in, with_absolute_game_paths, with_moved_paths
from jaxenv.training.runs.contents import Contents
from jaxenv.training.runs.loading import make_game, speed_options
from jaxenv.training.runs.processes import say
from jaxenv.training.runs.repeatability import with_precision
from jaxenv.training.runs.snapshots import Snapshot


def with_files_of_moved_run(config: Config, run: Path, checkpoint: Checkpoint) -> Config:
    """A moved run's own config.toml names the old places, so what is missing there is sought at the new."""
    ways = checkpoint.notes.get("paths", {})
    return with_moved_paths(config, run, {path: way for path, way in ways.items() if not Path(path).exists()})


def require_same_settings(run: Path, stored: Config, config: Config) -> None:
    """Raise if a setting has changed that may not. Paths and opponents are left to the checks of contents."""
    if stored.network.precision == "auto":  # which may have been either
        stored = with_precision(stored, config.network.precision)
    old, new = flat_settings(stored), flat_settings(config)
    may_change = {"ppo.total_steps", "league.opponents", *(f"game.{name}" for name in speed_options(config))}
    changes = [
        f"{key} was {old.get(key)!r} and is now {new.get(key)!r}"
        for key in old | new
        if key not in may_change and not key.startswith("run.")
        if not _is_same_but_for_paths(old.get(key), new.get(key))
    ]
    if changes:
        raise ValueError(
            f"{run} cannot be resumed with another config: {'; '.join(changes)}. "
            "To go on with its own settings, train with the config that is in its folder."
        )


def require_same_contents(run: Path, checkpoint: Checkpoint, config: Config, contents: Contents) -> None:
    """Raise unless the game's files hold what they held when the checkpoint was written."""
    notes = checkpoint.notes.get("contents")
    if notes is None:
        notes = _contents_of_format_1(run, checkpoint, config, contents)
    change = contents.change_since(notes)
    if change:
        raise ValueError(f"{run} cannot be resumed, because {change}. Restore them, or start a new run.")


def require_same_init(run: Path, checkpoint: Checkpoint, config: Config) -> None:
    """Raise if `init` names another run than the one that this began with. One that is gone does no harm."""
    if config.init is None or (baseline_named(config.init) and config.init == checkpoint.config.init):
        return  # a later release may have trained that baseline again
    try:
        named = Checkpoint.open(config.init)
    except (ValueError, OSError):
        return
    if named.run_id != checkpoint.notes["init_run_id"]:
        raise ValueError(
            f"{run} cannot be resumed with init = {config.init}, because it began with another run"
        )


def require_same_level_count(run: Path, snapshot: Snapshot) -> None:
    """Format 1 has no digests, but its sampler still shows that levels were added or removed."""
    count = count_levels(snapshot.params.levels)
    sampler_count = getattr(batch_state_in(snapshot.state).sampler, "num_levels", None)
    stored = count if sampler_count is None else int(np.asarray(sampler_count.addressable_data(0)))
    if stored != count:
        raise ValueError(f"{run} cannot be resumed, because it had {stored:,} levels and now has {count:,}")


def _contents_of_format_1(run: Path, checkpoint: Checkpoint, config: Config, contents: Contents) -> Any:
    """That format has no digests. They come from the files that it names, if those are still there."""
    if not contents.groups:
        return {}
    stored = with_absolute_game_paths(checkpoint.stored_config)
    old, new = stored.game.options, config.game.options
    moved = [name for name in new if any(paths_in(new[name])) and old.get(name) != new[name]]
    are_old_files_there = all(
        any(paths_in(old[name])) and all(Path(path).exists() for path in paths_in(old[name]))
        for name in moved
    )
    if moved and are_old_files_there:
        return Contents.of(stored, make_game(stored)).as_notes()
    for name in moved:
        if _file_names(old[name]) != _file_names(new[name]):
            raise ValueError(
                f"{run} cannot be resumed with another config: game.{name} was {old[name]!r} and is now "
                f"{new[name]!r}. A run in format 1 knows its files only by their names."
            )
    say(f"{run} is in format 1, which has no digests of its files. They are taken to be as they were.")
    return contents.as_notes()


def _is_same_but_for_paths(old: Any, new: Any) -> bool:
    if not any(paths_in(new)):
        return bool(old == new)
    if not any(paths_in(old)):  # format 1 kept some paths relative
        return bool(_file_names(old) == _file_names(new))
    return _without_paths(old) == _without_paths(new)


def _items(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return [item for each in value for item in _items(each)]
    return [value]


def _without_paths(value: Any) -> list[Any]:
    return [item for item in _items(value) if not any(paths_in(item))]


def _file_names(value: Any) -> list[Any]:
    return [Path(item).name if isinstance(item, str) else item for item in _items(value)]
