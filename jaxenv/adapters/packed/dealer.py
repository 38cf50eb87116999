"""Which agent each packed row plays. It is all bookkeeping on the host."""

from collections import deque

import numpy as np


class Dealer:
    """Gives each free row an agent, from one episode after another.

    A slot is *ready* from its restart until a row is dealt into it, then *running*, and *finished* once it
    has no live learner. An episode is opened only when every agent of the last has a row, so at most one slot
    has agents that wait for one.
    """

    def __init__(self, num_rows: int, num_slots: int, num_learners: int) -> None:
        self.places = np.zeros(num_rows, np.int32)  # slot * num_learners + learner
        self.acting = np.zeros(num_rows, bool)  # the row's agent is alive
        self._held = np.zeros(num_rows, bool)  # the row shows its agent, alive or at its end
        self._live = np.zeros((num_slots, num_learners), bool)
        self._ready: deque[int] = deque()

    @property
    def running(self) -> np.ndarray:
        """`bool[slot]`."""
        running = self._live.sum(axis=1) > 0
        running[list(self._ready)] = False
        return running

    @property
    def restartable(self) -> np.ndarray:
        """`bool[slot]`. It is finished, and no row still shows its end."""
        finished = self._live.sum(axis=1) == 0
        finished[self.places[self._held] // self._live.shape[1]] = False
        return finished

    @property
    def waiting(self) -> np.ndarray:
        """The places of the live agents of running slots that have no row."""
        waits = (self._live & self.running[:, None]).ravel()
        waits[self.places[self.acting]] = False
        return np.flatnonzero(waits)

    @property
    def has_free_rows(self) -> bool:
        return not self._held.all()

    def note_step(self, live: np.ndarray) -> None:
        """`live` is `bool[slot, learner]`, from after a step."""
        self._live &= live
        self.acting = self.acting & self._live.ravel()[self.places]

    def note_restart(self, slots: np.ndarray, live: np.ndarray) -> None:
        """`slots`, a `bool[slot]`, have new episodes, in which `live` are alive."""
        self._live[slots] = live[slots]
        self._ready.extend(np.flatnonzero(slots & live.any(axis=1)).tolist())

    def grow(self, num_slots: int) -> None:
        """Add finished slots."""
        self._live = np.pad(self._live, [(0, num_slots - len(self._live)), (0, 0)])

    def abandon(self, slots: np.ndarray) -> None:
        """Count the running `slots`, a `bool[slot]`, as finished."""
        self._live[slots] = False

    def abandon_ready(self) -> None:
        """Drop the episodes that were started ahead of need."""
        self._live[list(self._ready)] = False
        self._ready.clear()

    def free(self, rows: np.ndarray) -> None:
        """`rows`, a `bool[row]`, let go of their agents."""
        self.acting = self.acting & ~rows
        self._held &= ~rows

    def deal(self) -> None:
        """Give agents to the free rows, until those or the ready episodes run out."""
        rows, places = np.flatnonzero(~self._held), self.waiting.tolist()
        while len(places) < len(rows) and self._ready:
            slot = self._ready.popleft()
            places.extend(slot * self._live.shape[1] + np.flatnonzero(self._live[slot]))
        rows = rows[: len(places)]
        # New arrays, because a compiled call that is still running may read the old ones.
        self.places, self.acting = self.places.copy(), self.acting.copy()
        self.places[rows] = places[: len(rows)]
        self.acting[rows] = self._held[rows] = True
