"""A list of tasks, from Python or from a TOML file."""

import dataclasses
import itertools
import math
import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import resources
from pathlib import Path
from typing import Any, TypeAlias

from jaxenv.games.nmmo.config.goals import Goal
from jaxenv.games.nmmo.config.task_spec import TaskSpec
from jaxenv.kit import require_choice, user_path

MAX_TASKS = 2**16
MAX_FILE_BYTES = 2**25

BUILT_IN_CURRICULA = ("full", "starter")
_BUILT_IN = re.compile(r"\s*builtin\s*:\s*(.*?)\s*", re.IGNORECASE)

_ENTRY_KEYS = (*(each.name for each in dataclasses.fields(TaskSpec)), "vary")
_PLACEHOLDER = re.compile(r"\{\s*(\w+)\s*\}")

Entry: TypeAlias = TaskSpec | Goal | Mapping[str, Any]
"""A task, a goal that is paid in the default way, or a table as in a file."""


@dataclass(frozen=True, eq=False)
class Curriculum(Sequence[TaskSpec]):
    """Tasks in a fixed order. A task's place is its level id."""

    tasks: tuple[TaskSpec, ...] = field(repr=False)

    origins: tuple[str, ...] = field(repr=False)
    """For each task, the file and the entry that an error about it names."""

    def __len__(self) -> int:
        return len(self.tasks)

    def __getitem__(self, index: Any) -> Any:
        return self.tasks[index]

    def __repr__(self) -> str:
        return f"Curriculum({len(self):,} tasks)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Curriculum) and self._contents == other._contents

    def __hash__(self) -> int:
        return hash(self._contents)

    def only(self, ids: Sequence[int]) -> "Curriculum":
        """The tasks at these places."""
        return Curriculum(tuple(self.tasks[each] for each in ids), tuple(self.origins[each] for each in ids))

    @cached_property
    def _contents(self) -> bytes:
        """One string, because Python keeps its hash, and a game is hashed often."""
        embeddings: list[Any] = [task.embedding for task in self.tasks if task.embedding is not None]
        return b"".join([repr(self.tasks).encode(), *(each.tobytes() for each in embeddings)])


TaskSource: TypeAlias = str | os.PathLike[str] | Curriculum | Entry | Sequence[Entry]


def load_curriculum(source: TaskSource) -> Curriculum:
    """The tasks of a TOML file, of "builtin:NAME" or of a list. An error names the task that is bad."""
    if isinstance(source, Curriculum):
        return source
    if isinstance(source, str) and (built_in := _BUILT_IN.fullmatch(source)):
        require_choice("built-in curriculum", built_in[1].lower(), BUILT_IN_CURRICULA)
        path = Path(str(resources.files(__package__) / "curricula" / f"{built_in[1].lower()}.toml"))
        return _of_entries(_entries_in(path), source)
    if isinstance(source, str | os.PathLike):
        return _of_entries(_entries_in(user_path(source)), os.fspath(source))
    return _of_entries(source if isinstance(source, Sequence) else [source], "tasks")


def _entries_in(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 2**20} MiB")
        tables = _with_plain_keys(tomllib.loads(content.decode("utf-8-sig")), ["task"])
    except OSError as error:
        raise ValueError(f"{path}: cannot read the curriculum: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: the file is not UTF-8 text; save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(tables.get("task"), list):
        raise ValueError(f"{path}: a curriculum needs a [[task]] table for each task")
    return tables["task"]


def _of_entries(entries: Sequence[Any], source: str) -> Curriculum:
    tasks: list[TaskSpec] = []
    origins: list[str] = []
    for number, entry in enumerate(entries, 1):
        origin = f"{source}, task {number}"
        try:
            new = list(_tasks_of(entry, room=MAX_TASKS - len(tasks)))
        except ValueError as error:
            raise ValueError(f"{origin}: {error}") from None
        tasks += new
        origins += [origin] * len(new)
    if not tasks:
        raise ValueError(f"{source}: a curriculum needs at least one task")
    return Curriculum(tuple(tasks), tuple(origins))


def _tasks_of(entry: Any, room: int) -> Iterator[TaskSpec]:
    """The entry's task, or one for each combination of the values that it lists under `vary`."""
    is_table = isinstance(entry, Mapping)
    fields = _with_plain_keys(entry, _ENTRY_KEYS) if is_table else {}
    vary = fields.pop("vary", {})
    if not isinstance(vary, Mapping) or not all(
        isinstance(each, list | tuple) and each for each in vary.values()
    ):
        raise ValueError("vary must be a table with a list of values for each placeholder")
    if math.prod(map(len, vary.values())) > room:
        raise ValueError(f"a curriculum may have {MAX_TASKS:,} tasks")
    if not is_table:
        yield entry if isinstance(entry, TaskSpec) else TaskSpec(entry)
        return
    if "goal" not in fields:
        raise ValueError("it has no goal")
    if not vary:
        yield TaskSpec(**fields)
        return
    names = [name.strip().lower() for name in vary]
    unused = set(names) - set(_PLACEHOLDER.findall(str(fields["goal"]).lower()))
    if unused:
        raise ValueError(f"vary lists {min(unused)!r}, and the goal has no {{{min(unused)}}}")
    for combination in itertools.product(*vary.values()):
        values = dict(zip(names, combination, strict=True))
        texts: dict[str, Any] = {
            key: _filled(fields[key], values) for key in ("goal", "name") if isinstance(fields.get(key), str)
        }
        yield TaskSpec(**fields | texts)


def _filled(text: str, values: Mapping[str, Any]) -> str:
    def value_for(placeholder: re.Match[str]) -> str:
        require_choice("placeholder", placeholder[1].lower(), values)
        return str(values[placeholder[1].lower()])

    return _PLACEHOLDER.sub(value_for, text)


def _with_plain_keys(table: Mapping[str, Any], known: Sequence[str]) -> dict[str, Any]:
    """The table with its keys in lower case. They must be `known`."""
    plain: dict[str, Any] = {}
    for typed, value in table.items():
        key = str(typed).strip().lower()
        require_choice("key", key, known)
        if key in plain:
            raise ValueError(f"the key {key!r} is given in two spellings")
        plain[key] = value
    return plain
