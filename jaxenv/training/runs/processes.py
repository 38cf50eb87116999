"""Keeping the processes of a run in step. Every process must make the same calls, in the same order."""

import contextlib
import sys
from collections.abc import Iterator

import jax
import numpy as np
from jax.experimental import multihost_utils
from tqdm import tqdm

_MESSAGE_BYTES = 2048


def is_first_process() -> bool:
    """Whether this is the process that writes the run's folder."""
    return jax.process_index() == 0


def say(message: str) -> None:
    """Tell the user something once, on standard error and clear of the progress bar."""
    if is_first_process():
        tqdm.write(f"jaxenv: {message}", file=sys.stderr)


def in_any_process(*flags: bool) -> list[bool]:
    """Each flag, if any process has it."""
    return [bool(of_all.any()) for of_all in _of_each_process(np.array(flags)).T]


def from_first_process(number: int) -> int:
    """The number that the first process gives."""
    return int(_of_each_process(np.array([number], np.int32))[0, 0])


@contextlib.contextmanager
def failing_together() -> Iterator[None]:
    """An error in the block is raised in every process, because the others would wait for this one for ever.

    The block itself must not wait for another process.
    """
    try:
        yield
    except Exception as error:
        _first_failure(str(error) or type(error).__name__)
        raise
    failure = _first_failure("")
    if failure:
        raise ValueError(failure)


def _first_failure(message: str) -> str:
    """The first message of any process that is not empty."""
    padded = message.encode(errors="replace")[:_MESSAGE_BYTES].ljust(_MESSAGE_BYTES, b"\0")
    for index, theirs in enumerate(_of_each_process(np.frombuffer(padded, np.uint8))):
        if theirs.any():
            text = theirs.tobytes().rstrip(b"\0").decode(errors="replace")
            return f"Process {index} stopped the run: {text}"
    return ""


def _of_each_process(values: np.ndarray) -> np.ndarray:
    """`[process, ...]`. It returns only when all have called it."""
    return values[None] if jax.process_count() == 1 else np.asarray(multihost_utils.process_allgather(values))
