"""Importing the optional libraries."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put it round an adapter's imports, so that a missing library names the `extra` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        message = f'This adapter needs {error.name}: pip install "jaxenv[{extra}]"'
        raise ModuleNotFoundError(message, name=error.name) from error
