"""Telling when a replay that has to be computed again departs from the episode that was recorded."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxenv.viewer.simulation import Moment

_TOLERANCE = 1e-3  # of returns, whose floats may round differently on another device in the same episode
_MOST_FIELDS_NAMED = 3


class Drift(NamedTuple):
    """How a replay's playback differs, or may differ, from the recorded episode."""

    message: str
    """The symptom and its likely cause, for the user."""

    step: int | None = None
    """It had drifted by this step. It is None if the replay cannot tell when."""


class DriftWarning(UserWarning):
    """What a replay has shown is not, or may not be, the recorded episode."""


def drift_of_actions(
    end: Moment, steps: int, returns: np.ndarray, recorded_version: object, version: int
) -> Drift | None:
    """Judge a replay that holds no states by how its playback ends. None means that it agrees.

    Args:
        end: The playback's last moment.
        steps: The recorded episode's length.
        returns: `float32[player]`; its returns.
        recorded_version: The game's `version` when it was recorded.
        version: The game's `version` today.
    """
    if recorded_version == version:
        cause = "It holds only actions, and this device rounds differently or the rules have changed."
    else:
        cause = (
            f"It holds only actions, for version {recorded_version} of the game; this is version {version}."
        )

    if end.state.steps < steps:
        step = int(end.state.steps)
        symptom = f"the game ends there, and the recording at step {steps}"
        return Drift(f"The replay drifted from the recorded episode by step {step}: {symptom}. {cause}", step)
    if not end.state.done.all():
        symptom = f"the game is not over at step {steps}, where the recording ends"
    elif not np.allclose(end.returns, returns, _TOLERANCE, _TOLERANCE):
        symptom = "it ends with other returns"
    elif recorded_version != version:
        return Drift(f"The replay may have drifted, although it ends as it was recorded. {cause}")
    else:
        return None
    return Drift(f"The replay drifted from the recorded episode: {symptom}. {cause}")


def drift_of_fields(names: Sequence[str]) -> Drift | None:
    """Judge a replay with states, of which these fields have since been renamed or reshaped."""
    if not names:
        return None
    listed = ", ".join(names[:_MOST_FIELDS_NAMED])
    if len(names) > _MOST_FIELDS_NAMED:
        listed += " and more"
    return Drift(
        f"The replay may have drifted in part: the game no longer has {listed} as recorded, "
        "so today's game supplies what has taken their place."
    )
