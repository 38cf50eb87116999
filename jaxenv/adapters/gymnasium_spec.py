"""Keeping a game's step limit and Gymnasium's in agreement.

An id is registered without `max_episode_steps`. With one, `gymnasium.make` would add a TimeLimit that cuts
short every game whose options ask for more.
"""

import dataclasses
import sys
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from jaxenv.adapters.host_rows import HostRows

_NO_TIME_LIMIT = -1  # Gymnasium's `max_episode_steps` for leaving its wrapper out


class WithSpec:
    """Makes `spec.max_episode_steps` the game's own limit, for wrappers such as TimeAwareObservation."""

    games: HostRows
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """What Gymnasium made this environment from, or None if it was made directly."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        limit = self.games.env.max_steps
        self._spec = None if spec is None else dataclasses.replace(spec, max_episode_steps=limit)


def with_step_limit(options: dict[str, Any], max_episode_steps: int | None) -> dict[str, Any]:
    """A game's options, with Gymnasium's limit as `max_steps` unless they have a lower one."""
    if max_episode_steps is None or max_episode_steps == _NO_TIME_LIMIT:
        return options
    return options | {"max_steps": min(max_episode_steps, options.get("max_steps") or max_episode_steps)}


def limit_given_to_make() -> int | None:
    """The `max_episode_steps` of the `gymnasium.make` that called the constructor which calls this.

    `make` keeps that argument for its TimeLimit, and tells the environment nothing. A limit above the game's
    own would then be silently ignored, so it is read from the caller's frame.
    """
    frame = sys._getframe(2)
    if frame.f_code is not gymnasium.make.__code__:
        return None
    of_spec = getattr(frame.f_locals["id"], "max_episode_steps", None)  # an EnvSpec may stand for the id
    return frame.f_locals["max_episode_steps"] or of_spec
