"""Digests of what a game reads from files, by which a run knows its levels wherever they have been moved."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from jaxenv.core.environment import Environment
from jaxenv.kit import folder_contents
from jaxenv.training.config import Config
from jaxenv.training.runs.checkpoint_items import file_digest
from jaxenv.training.runs.config_paths import paths_in
from jaxenv.wrappers.level_catalog import catalog_of

_LEVELS = "levels"

# A checkpoint's header has room for a short digest of this many, which serve only to say what has changed.
_MOST_LISTED = 50_000
_SHORT_DIGITS = 8

Notes: TypeAlias = dict[str, dict[str, Any]]


class _Entry(NamedTuple):
    name: str  # for messages
    digest: bytes


class Contents(NamedTuple):
    """The levels of a game that reads files, and the files of each of its other options, in their order."""

    groups: dict[str, list[_Entry]]

    @classmethod
    def of(cls, config: Config, game: Environment) -> "Contents":
        """`game` is the config's, with all of its levels."""
        paths = {name: list(map(Path, paths_in(value))) for name, value in config.game.options.items()}
        if not any(paths.values()):
            return cls({})
        levels = [_Entry(*level) for level in catalog_of(game).inventory()]
        groups = {_LEVELS: levels} if levels else {}
        for name in paths.keys() - (catalog_of(game).options if levels else ()):
            # A game with levels is taken to read them from its folders, which may hold anything else too.
            read_whole = [path for path in paths[name] if not (levels and path.is_dir())]
            if read_whole:
                groups[f"files of game.{name}"] = [entry for path in read_whole for entry in _files_at(path)]
        return cls(groups)

    def as_notes(self) -> Notes:
        """What a checkpoint stores."""
        return {group: _notes_of(entries) for group, entries in sorted(self.groups.items())}

    def change_since(self, notes: Notes) -> str | None:
        """What differs from the contents that `notes` were made of, or None."""
        for group in sorted(notes.keys() | self.groups.keys()):
            entries = self.groups.get(group, [])
            stored = notes.get(group, _notes_of([]))
            if _notes_of(entries)["digest"] != stored["digest"]:
                return f"its {group} have changed: {_describe_change(entries, stored)}"
        return None


def _files_at(path: Path) -> Iterator[_Entry]:
    if path.is_file():
        yield _Entry(str(path), bytes.fromhex(file_digest(path)))
    elif not path.is_dir():  # only the text tells it from another
        yield _Entry(str(path), hashlib.sha256(bytes(path)).digest())
    else:
        for inner in folder_contents(path):
            is_followed = inner.is_file() or (inner.is_dir() and not inner.is_symlink())
            is_a_run = (inner / "checkpoints").is_dir()
            if is_followed and not is_a_run and not inner.name.startswith("."):
                yield from _files_at(inner)


def _notes_of(entries: list[_Entry]) -> dict[str, Any]:
    whole = hashlib.sha256(b"".join(entry.digest for entry in entries)).hexdigest()
    return {"count": len(entries), "digest": whole, "each": " ".join(map(_short, entries[:_MOST_LISTED]))}


def _short(entry: _Entry) -> str:
    return entry.digest.hex()[:_SHORT_DIGITS]


def _describe_change(entries: list[_Entry], stored: dict[str, Any]) -> str:
    before = stored["each"].split()
    known = set(before)
    is_listed = stored["count"] <= _MOST_LISTED
    new_names = [entry.name for entry in entries if is_listed and _short(entry) not in known]
    if len(entries) != stored["count"]:
        how = "added" if len(entries) > stored["count"] else "removed"
        example = f", and {new_names[0]} is new" if new_names else ""
        return f"some were {how}, so that there are {len(entries):,} and not {stored['count']:,}{example}"
    if is_listed and Counter(before) == Counter(map(_short, entries)):
        return "they come in another order, as they do when files are renamed"
    if new_names:
        others = f", and so were {len(new_names) - 1:,} more" if len(new_names) > 1 else ""
        return f"{new_names[0]} was edited or replaced{others}"
    return "some were edited, replaced or reordered"
