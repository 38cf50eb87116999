"""A batch on the host in which every row is a live agent."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.adapters import copies
from jaxenv.adapters.host_rows import HostRows, HostStep
from jaxenv.adapters.packed.dealer import Dealer
from jaxenv.adapters.packed.program import Advanced, Dealt, PackedProgram
from jaxenv.adapters.packed.stand_in import StandIn
from jaxenv.adapters.rows import Restart, Rows
from jaxenv.core.actions import noop_action
from jaxenv.core.batch import Batch
from jaxenv.core.levels import count_levels, id_for_each_slot
from jaxenv.core.specs import PyTree

# Each number of slots is compiled anew, so it grows in strides, and to more than is needed.
_SPARE_SLOTS = 1.15
_LEAST_GROWTH = 1.5
_MOST_EMPTY_RESTARTS = 1000


class PackedBatch(HostRows):
    """A row whose agent has ended goes to an agent of the newest episode, or opens the next.

    All agents of an episode must act at once, so those that have no row yet are played by the game's
    `stand_in`. Slots are added until their live agents fill the rows. If a game's learners always start and
    end together, none of that happens, and the rows are those of a HostBatch.

    Args:
        batch: The first slots, without auto-reset.
        learners: The players that the caller plays.
        restart: When a row gets its next agent.
        num_rows: By default, one for each learner of each of the first slots.
    """

    gives_final_rows: bool
    """Whether a step has `before_restart`, for which the rows are observed twice."""

    def __init__(
        self, batch: Batch, learners: tuple[int, ...], restart: Restart, num_rows: int | None = None
    ) -> None:
        super().__init__(batch, learners, num_rows or batch.num_envs * len(learners))
        self.gives_final_rows = True
        self._restart = restart
        self._dealer = Dealer(self.num_rows, batch.num_envs, len(learners))
        self._stand_in = StandIn(self.env)
        # These two are `[player, ...]`, and are made at the first reset, so that JAX does not start before.
        self._stand_in_memory: PyTree = None
        self._noop: PyTree = None
        self._rows: Any = None  # the last results on the device, without observations

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        if not self.copies_keep_seed:
            self._dealer.abandon_ready()

    @property
    def places(self) -> np.ndarray:
        return self._dealer.places

    @property
    def ended(self) -> np.ndarray:
        return ~self._dealer.acting

    def reset_with_seeds(
        self, seeds: Sequence[int | None], rows: np.ndarray | None = None, level_ids: ArrayLike | None = None
    ) -> Rows:
        copies.note_play()
        keys, rekeyed = self._keys_from(seeds)
        ids = self._checked_ids(level_ids)
        if rows is None or self.state is None:
            rows = np.ones(self.num_rows, bool)
        if rows.all() and rekeyed.all():
            self._start_afresh(keys, ids)
        else:
            abandoned = self._dealer.running if rows.all() else self._slots_of(rows, self._dealer.acting)
            self._dealer.abandon(abandoned)
            self._dealer.free(rows)
            if ids is not None or rekeyed.any():
                self._dealer.abandon_ready()
                self._rekey(keys, rekeyed & self._dealer.restartable[: self.num_games])
        self._fill_rows(ids)
        if ids is not None:  # they are for this reset alone
            self._dealer.abandon_ready()
        return self._show(self._rows, is_new=rows)

    def step(self, action: PyTree) -> HostStep:
        copies.note_play()
        state, dealer = self.require_reset(), self._dealer
        action = self._checked(action, dealer.acting)
        ended_earlier = self.ended
        advanced, rows = self._program.step(
            state, dealer.running, self._dealt, action, self._other_actions(), self._rows.info, self._params()
        )
        self.state = advanced.state
        dealer.note_step(np.asarray(advanced.live))

        no_rows = np.zeros(self.num_rows, bool)
        if self._restart != "same_step" or not self.ended.any():
            freed = ended_earlier if self._restart == "next_step" else no_rows
            dealer.free(freed)
            self._fill_rows()
            return HostStep(self._show(rows, is_new=freed), None, no_rows)

        freed = self.ended
        before_restart = self._show(rows, is_new=no_rows) if self.gives_final_rows else self._for_caller(rows)
        dealer.free(freed)
        self._fill_rows()
        return HostStep(self._show(rows, is_new=freed), before_restart, freed)

    @property
    def _program(self) -> PackedProgram:
        return PackedProgram(self.batch, self.learners)

    @property
    def _dealt(self) -> Dealt:
        return Dealt(self._dealer.places, self._dealer.acting)

    def _checked_ids(self, level_ids: ArrayLike | None) -> np.ndarray | None:
        if level_ids is None:
            return None
        return np.asarray(id_for_each_slot(level_ids, count_levels(self._params().levels), self.num_games))

    def _start_afresh(self, keys: np.ndarray, level_ids: np.ndarray | None) -> None:
        """With the first slots only, so that what follows depends on nothing but the seeds."""
        self.batch = dataclasses.replace(self.batch, num_envs=self.num_games)
        self._dealer = Dealer(self.num_rows, self.num_games, len(self.learners))
        self._salt = copies.no_salt(self.num_games)
        self._take_restart(
            np.ones(self.num_games, bool), self._program.start(keys, level_ids, self._params())
        )
        self._rows = self._program.blank_rows(self.require_reset(), self.places, self._params())
        self._noop = noop_action(self.env.action_spec, self.env.num_players)
        self._stand_in_memory = self._stand_in.first_memory(jax.random.key(0))

    def _rekey(self, keys: np.ndarray, rekeyed: np.ndarray) -> None:
        """Give the `rekeyed` of the first slots their `keys`."""
        slots, state = np.flatnonzero(rekeyed), self.require_reset()
        self.state = state.replace(key=state.key.at[slots].set(keys[slots]))
        self._salt = self._salt.copy()
        self._salt[slots] = 0  # a seed alone decides the episodes that follow it

    def _fill_rows(self, level_ids: np.ndarray | None = None) -> None:
        """Deal, and whenever that runs out of episodes, restart all finished slots at once or add more."""
        dealer = self._dealer
        for _ in range(_MOST_EMPTY_RESTARTS):
            if dealer.has_free_rows:
                dealer.deal()
            if not dealer.has_free_rows:
                return
            if not dealer.restartable.any():
                self._grow()
            slots = dealer.restartable
            ids = None if level_ids is None else np.resize(level_ids, len(slots))
            restarted = self._program.restart(self.require_reset(), slots, self._salt, ids, self._params())
            self._take_restart(slots, restarted)
        raise ValueError(f"None of the players {self.learners} is alive at the start of these episodes")

    def _take_restart(self, slots: np.ndarray, restarted: Advanced) -> None:
        self.state = restarted.state
        self._dealer.note_restart(slots, np.asarray(restarted.live))

    def _grow(self) -> None:
        before = self.batch.num_envs
        needed = before * self.num_rows / max(self._dealer.acting.sum(), 1)
        after = _round_size(max(_SPARE_SLOTS * needed, _LEAST_GROWTH * before))
        slots = np.arange(after, dtype=np.int32)
        sources = np.where(slots < before, slots, slots % self.num_games)
        self.batch = dataclasses.replace(self.batch, num_envs=after)
        self.state = self._program.grown(self.require_reset(), sources)
        self._dealer.grow(after)
        self._salt = self._salt[sources]

    def _other_actions(self) -> PyTree:
        """What the agents without a row play, `[player, ...]`."""
        waiting = self._dealer.waiting
        if not len(waiting):
            return self._noop
        slot = np.int32(waiting[0] // len(self.learners))
        action, self._stand_in_memory = self._stand_in.act(
            self.require_reset(), slot, self._stand_in_memory, self._params()
        )
        return action

    def _show(self, rows: Rows[jax.Array], is_new: np.ndarray) -> Rows:
        shown = self._program.show(self.require_reset(), rows, self._dealt, is_new, self._params())
        self._rows = rows._replace(info={name: shown.info[name] for name in rows.info})
        return self._for_caller(shown)


def _round_size(slots: float) -> int:
    """The next of 8, 16, ... 64, 80, 96, 112, 128, 160 and so on, so that similar needs share their code."""
    stride = max(2 ** math.floor(math.log2(slots)) // 4, 8)
    return stride * math.ceil(slots / stride)
