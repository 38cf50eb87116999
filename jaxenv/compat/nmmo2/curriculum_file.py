"""Reading the original's pickled curricula, without running or importing anything that they name."""

import io
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import jaxenv.games.nmmo as nmmo
from jaxenv.compat.nmmo2 import base_predicates, item, material, skill
from jaxenv.compat.nmmo2.task_api import TASK_CLASSES, HoldDurationTask, OngoingTask, Task, goal_of
from jaxenv.compat.nmmo2.task_spec import TaskSpec
from jaxenv.kit import require_choice, require_number, user_path

MAX_FILE_BYTES = 2**28


def load_task_specs(
    path: str | os.PathLike[str], functions: Sequence[Callable[..., Any]] = ()
) -> list[TaskSpec]:
    """The specs of a pickle, or of a TOML file. `functions` are the `eval_fn`s of your own that it names."""
    path = user_path(path)
    if path.suffix.lower() == ".toml":
        return [_from_native(task) for task in nmmo.load_curriculum(path)]
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot read the curriculum: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{path}: it is larger than {MAX_FILE_BYTES // 2**20} MiB")
    try:
        entries = _InertUnpickler(io.BytesIO(content)).load()
    except Exception as error:  # a damaged pickle raises many kinds
        raise ValueError(f"{path}: not a whole pickle: {error}") from None
    if not isinstance(entries, list) or not entries:
        raise ValueError(f"{path}: a curriculum is a list of TaskSpecs")
    predicates = {
        each.__name__: getattr(base_predicates, each.__name__) for each in nmmo.predicates.PREDICATES
    }
    known = predicates | {each.__name__: each for each in functions}
    specs = []
    for number, entry in enumerate(entries, 1):
        try:
            specs.append(_from_pickle(entry, known))
        except ValueError as error:
            raise ValueError(f"{path}, task {number}: {error}") from None
        except (AttributeError, LookupError, TypeError):
            raise ValueError(f"{path}, task {number}: it is no TaskSpec of nmmo 2.1") from None
    return specs


class _Inert:
    """What a pickle gets for every class and function. It only keeps what it is called and filled with."""

    args: tuple[Any, ...]
    state: Any = None

    def __new__(cls, *args: Any) -> "_Inert":
        made = super().__new__(cls)
        made.args = args
        return made

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type(name, (_Inert,), {})


def _from_pickle(entry: _Inert, functions: Mapping[str, Callable[..., Any]]) -> TaskSpec:
    fields = entry.state
    if fields.get("predicate") is not None:
        raise ValueError("it holds a Predicate object; write it as an eval_fn")
    # dill stores a function of a script whole, with its name third among the arguments that rebuild it.
    eval_fn = fields["eval_fn"]
    name = eval_fn.__name__ if isinstance(eval_fn, type) else eval_fn.args[2]
    if name not in functions:
        raise ValueError(f"unknown predicate {name!r}; list functions of your own in CURRICULUM_FUNCTIONS")
    require_choice("task_cls", fields["task_cls"].__name__, TASK_CLASSES)
    spec = TaskSpec(
        eval_fn=functions[name],
        eval_fn_kwargs={key: _argument(value) for key, value in fields["eval_fn_kwargs"].items()},
        task_cls=TASK_CLASSES[fields["task_cls"].__name__],
        task_kwargs=fields["task_kwargs"],
        reward_to=fields["reward_to"],
        sampling_weight=require_number("sampling_weight", fields["sampling_weight"], 0),
        embedding=None if fields["embedding"] is None else _array(fields["embedding"]),
        tags=fields.get("tags", []),
    )
    goal_of(spec.eval_fn, spec.eval_fn_kwargs)  # so that a bad one is named now
    return spec


def _argument(value: Any) -> Any:
    """The drop-in's own class for an item, a skill or a material, which a function may use as a key."""
    if not isinstance(value, type):
        return value
    classes = vars(item) | vars(skill) | vars(material)
    return classes.get(value.__name__, value)


def _array(stored: _Inert) -> np.ndarray:
    """A vector of floats, as dill or pickle stores one."""
    *_, dtype, _is_fortran, data = stored.args[2] if stored.state is None else stored.state
    byte_order, kind = dtype.state[1], dtype.args[0]
    require_choice("type of embedding", kind, ("f2", "f4", "f8"))
    return np.frombuffer(data, byte_order + kind).astype(np.float16)


def _from_native(task: nmmo.TaskSpec) -> TaskSpec:
    def eval_fn(gs: object, subject: object) -> Any:
        return task.goal

    eval_fn.__name__ = task.name or str(task.goal)
    pay: dict[str, Any] = {"reward_multiplier": task.reward_multiplier}
    task_cls: type[Task] = OngoingTask if task.ongoing else Task
    if task.hold_ticks:
        task_cls, pay["hold_duration"] = HoldDurationTask, task.hold_ticks
    return TaskSpec(
        eval_fn, {}, task_cls, pay, task.reward_to, task.sampling_weight, task.embedding, list(task.tags)
    )
