"""The checkpoint format: a folder with a JSON header, and orbax items that each map names to arrays."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from jaxenv.core.errors import require_int
from jaxenv.core.files import user_path
from jaxenv.core.specs import PyTree
from jaxenv.training.config import Config
from jaxenv.training.config_file import checked_config

FORMAT, FORMAT_VERSION = "jaxenv checkpoint", 1
MAX_HEADER_BYTES = 4 * 2**20

_HEADER = "jaxenv.json"


def saved_checkpoints(run: Path) -> list[Path]:
    """The complete ones, oldest first."""
    found = (path for path in (run / "checkpoints").glob("*") if path.name.isdecimal())
    return sorted(found, key=lambda path: int(path.name))


def save_checkpoint(run: Path, update: int, config: Config, notes: Any, items: dict[str, PyTree]) -> None:
    """Write it whole or not at all, and then drop the oldest. `notes` is any JSON value."""
    folder = run.resolve() / "checkpoints"
    draft, discarded = folder / ".draft", folder / ".discarded"
    for leftover in (draft, discarded):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir(parents=True)
    digests = {}
    for item, tree in items.items():
        arrays = {name: np.asarray(leaf) for name, leaf in _named(tree).items() if leaf.size}
        _checkpointer().save(draft / item, arrays)
        # Orbax writes the absolute path into this marker, and people share their checkpoints.
        (draft / item / "commit_success.txt").write_text("")
        digests[item] = _file_digests(draft / item)
    content = {"config": config.model_dump(mode="json"), "notes": notes, "items": digests}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, **content, "digest": _text_digest(content)}
    (draft / _HEADER).write_text(json.dumps(header, indent=1), "utf-8")
    draft.rename(folder / str(update))
    for old in saved_checkpoints(run)[: -config.run.keep_checkpoints]:
        shutil.rmtree(old.rename(discarded))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    config: Config
    notes: Any
    digests: dict[str, dict[str, str]]  # of each file of each item

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        """A checkpoint's folder, or a run's for its latest. Only the header is read."""
        path = user_path(path).resolve()
        path = (saved_checkpoints(path) or [path])[-1]
        if not (path / _HEADER).is_file():
            if path.parent.name == "checkpoints" and path.is_dir():
                raise _damaged(path, f"it has no {_HEADER}")
            raise ValueError(f"There is no checkpoint in {path}")
        if (path / _HEADER).stat().st_size > MAX_HEADER_BYTES:
            raise _damaged(path, f"{_HEADER} is larger than {MAX_HEADER_BYTES >> 20} MiB")
        try:
            header = json.loads((path / _HEADER).read_text("utf-8-sig"))
            version = require_int("format_version", header["format_version"], 1)
            if version <= FORMAT_VERSION:
                content = {name: header[name] for name in ("config", "notes", "items")}
                if _text_digest(content) != header["digest"]:
                    raise ValueError("its checksum differs")
                return cls(path, checked_config(content["config"]), content["notes"], content["items"])
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise _damaged(path, f"{_HEADER} cannot be used ({error})") from None
        raise ValueError(
            f"{path} is in a newer format, version {version}, and this jaxenv reads up to {FORMAT_VERSION}"
        )

    def read(self, item: str, template: PyTree) -> PyTree:
        """An item as NumPy arrays, in the structure and shapes of `template`."""
        found = _file_digests(self.path / item)
        for name in (name for name, digest in self.digests[item].items() if found.get(name) != digest):
            raise _damaged(self.path, f"{item}/{name} {'has changed' if name in found else 'is missing'}")
        arrays, wanted = _checkpointer().restore(self.path / item), _named(template)
        needs = {name: _describe(leaf) for name, leaf in wanted.items() if leaf.size}
        has = {name: _describe(leaf) for name, leaf in arrays.items()}
        for name in sorted(name for name in needs | has if needs.get(name) != has.get(name)):
            raise ValueError(
                f"{self.path} does not fit this game's options: its {name} is {has.get(name, 'missing')}, "
                f"where {needs.get(name, 'none')} is needed"
            )
        leaves = [arrays.get(name, np.zeros(leaf.shape, leaf.dtype)) for name, leaf in wanted.items()]
        return jax.tree.unflatten(jax.tree.structure(template), leaves)


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # which takes seconds

    # Arrays are gathered first, so that no process waits for another here.
    own = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=own, active_processes={own})
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def _named(tree: PyTree) -> dict[str, Any]:
    return {
        jax.tree_util.keystr(path, simple=True, separator="."): leaf
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def _describe(leaf: Any) -> str:
    return f"{leaf.dtype}{list(leaf.shape)}"


def _file_digests(folder: Path) -> dict[str, str]:
    digests = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digests[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _text_digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _damaged(path: Path, cause: str) -> ValueError:
    has_older = path in saved_checkpoints(path.parent.parent)[1:]
    advice = " Move it away to use the one before it." if has_older else ""
    return ValueError(f"The checkpoint {path} is damaged: {cause}.{advice}")
