"""Choosing levels through the `options` of another library's `reset`."""

from collections.abc import Mapping
from typing import Any

LEVEL_OPTIONS = ("level", "level_ids")
"""Either name works everywhere, because a script's options reach single and vector environments alike."""


def chosen_levels(options: Mapping[str, Any] | None) -> Any:
    """The level ids among `options`, or None."""
    given = [options[name] for name in LEVEL_OPTIONS if options and name in options]
    if len(given) > 1:
        raise ValueError('"level" and "level_ids" are two names of one option, so give only one')
    return given[0] if given else None
