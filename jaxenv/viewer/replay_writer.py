"""Collecting an episode's ticks into a Replay."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.inner_actions import split_action
from jaxenv.core.timestep import Feedback
from jaxenv.viewer.commentary import Commentary
from jaxenv.viewer.replay import Recording, Replay, moment_leaves
from jaxenv.viewer.simulation import Moment, Sparse
from jaxenv.viewer.tick_log import Tick
from jaxenv.viewer.tracks import TrackWriter


class ReplayWriter:
    """Takes the first state of `game`, which has no wrappers, and then each tick."""

    def __init__(self, game: Environment, first_state: Any) -> None:
        self._game = game
        self._tracks = TrackWriter()
        self._show(Moment.at_start(first_state))
        self._actions: list[list[Sparse]] = []  # by step, and then by leaf of the action
        self._keys: list[np.ndarray] = []
        self._comments: list[Commentary] = []
        self._has_inner_actions = False
        self._thoughts: dict[str, dict[tuple[int, int], float]] = {}  # by name, and then by step and player

    @property
    def steps(self) -> int:
        """The ticks so far."""
        return len(self._actions)

    def append(self, tick: Tick) -> None:
        """Add the next tick."""
        self._show(self._moment.after(tick.state, Feedback(tick.reward, info={"outcome": tick.outcome})))
        self._actions.append([Sparse.of_step(leaf, self.steps) for leaf in jax.tree.leaves(tick.action)])
        self._keys.append(tick.key)
        self._comments.append(jax.tree.map(np.array, tick.commentary))  # or it would keep the whole log alive
        self._has_inner_actions = split_action(self._game, tick.action).inner_action is not None

    def note(self, name: str, step: int, player: int, value: float) -> None:
        """Add one entry of `Commentary.policies`."""
        self._thoughts.setdefault(name, {})[step, player] = value

    def finish(self, players: Sequence[str], params: Any, key: Any = None) -> Replay:
        """`params` has the one level. `key` is the raw key that the ticks' keys derive from, if they do."""
        commentary = jax.tree.map(lambda *steps: np.stack(steps), *self._comments)
        for name, entries in self._thoughts.items():
            commentary.policies[name] = np.full((self.steps, len(players)), np.nan, np.float32)
            commentary.policies[name][tuple(np.transpose(list(entries)))] = list(entries.values())
        by_leaf = zip(*self._actions, strict=True)
        return Replay(
            env=self._game,
            params=dataclasses.replace(params, opponents=None),
            key=np.zeros(2, np.uint32) if key is None else np.asarray(key),
            players=tuple(players),
            steps=self.steps,
            returns=self._moment.returns,
            has_inner_actions=self._has_inner_actions,
            actions=tuple(Sparse(*map(np.concatenate, zip(*leaf, strict=True))) for leaf in by_leaf),
            recording=Recording(self._game.version, self._tracks.finish()),
            commentary=commentary,
            tick_keys=np.stack(self._keys) if key is None else None,
        )

    def _show(self, moment: Moment) -> None:
        # A replay's pool has just the one level.
        self._moment = moment._replace(state=moment.state.replace(level=np.int32(0)))
        self._tracks.append(moment_leaves(self._moment))
