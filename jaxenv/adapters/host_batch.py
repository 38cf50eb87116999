"""A batch on the host with a row for each learner of each slot, be it alive or not."""

from collections.abc import Sequence
from typing import Self

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.adapters import copies
from jaxenv.adapters.host_rows import HostRows, HostStep
from jaxenv.adapters.rows import Restart, RowProgram, Rows
from jaxenv.adapters.seats import Opponent, seated
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.keys import typed
from jaxenv.core.last_obs import Observed
from jaxenv.core.samplers import Sampler, Uniform
from jaxenv.core.specs import PyTree

_NOTHING_KEPT = Observed(None, None)


class HostBatch(HostRows):
    """A slot's episode is over once its learners are done.

    Args:
        batch: The slots, without auto-reset.
        learners: The players that the caller plays. Each slot has a row for each.
        restart: When a slot restarts once its episode is over.
    """

    over: np.ndarray
    """`bool[env]`. The slot's episode is over, and it has not restarted yet."""

    def __init__(self, batch: Batch, learners: tuple[int, ...], restart: Restart) -> None:
        super().__init__(batch, learners, batch.num_envs * len(learners))
        self.over = np.zeros(batch.num_envs, bool)
        self._program = RowProgram(batch, learners, restart)
        self._active = np.zeros(self.num_rows, bool)
        self._last = _NOTHING_KEPT  # the observation that the next step writes over; no caller ever holds it

    @classmethod
    def of(
        cls,
        env: Environment,
        num_envs: int,
        restart: Restart,
        opponent: Opponent = None,
        seat: int = 0,
        sampler: Sampler | None = None,
    ) -> Self:
        """`num_envs` slots of `env`, whose learners `seated` chooses from `opponent` and `seat`."""
        env, learners = seated(env, opponent, seat)
        batch = Batch(env, num_envs, sampler=sampler or Uniform(), auto_reset=False)
        return cls(batch, learners, restart)

    @property
    def places(self) -> np.ndarray:
        return np.arange(self.num_rows)

    @property
    def ended(self) -> np.ndarray:
        return self.over[self.slots]

    def reset_with_seeds(
        self, seeds: Sequence[int | None], rows: np.ndarray | None = None, level_ids: ArrayLike | None = None
    ) -> Rows:
        every_row = np.ones(self.num_rows, bool)
        slots = self._slots_of(every_row if rows is None else rows, counted=every_row)
        return self.reset(*self._keys_from(seeds), slots, level_ids)

    def reset(
        self, keys: np.ndarray, rekeyed: np.ndarray, mask: np.ndarray, level_ids: ArrayLike | None = None
    ) -> Rows:
        """Restart some slots, and give the rows of all. The first reset starts every slot.

        Args:
            keys: `uint32[env, 2]`. Raw keys.
            rekeyed: `bool[env]`. The slots that take their key. The others continue their random stream.
            mask: `bool[env]`. The slots that restart.
            level_ids: One level id, or one for each slot. By default the sampler chooses.
        """
        copies.note_play()
        params = self._params()
        rekeyed = rekeyed & mask
        if self.state is None or rekeyed.all():
            state, timestep = self.batch.reset(typed(jnp.asarray(keys)), level_ids=level_ids, params=params)
        else:
            continued = copies.salted(np.asarray(self.state.key), self._salt, mask)
            state = self.state.replace(key=np.where(rekeyed[:, None], keys, continued))
            state, timestep = self.batch.reset_where(state, mask, level_ids=level_ids, params=params)
        rows = self._for_caller(self._program.rows(timestep))
        self._keep(state, self._program.obs_to_keep(Observed(state.game, timestep.obs), params))
        self._salt = self._salt * ~rekeyed[:, None]  # a seed alone decides the episodes that follow it
        self.over = self.over & ~mask
        self._active = np.array(rows.info["active"])
        return rows

    def step(self, action: PyTree, batched: bool = True) -> HostStep:
        """Play one step in every slot. A bad action raises before anything changes.

        Args:
            action: `[row, ...]`. Those of rows that are not active are ignored.
            batched: If false, there is a single row, and `action` lacks its axis.
        """
        copies.note_play()
        action = self._checked(action, self._active, batched)
        state = self.require_reset()
        params = self._params()
        last = self._last
        self._last = _NOTHING_KEPT  # so that an interrupted step leaves no used-up array behind
        output = self._program.step(state, action, params, self._salt, last.game, last.obs)

        rows = output.rows
        last_obs = output.last_obs
        over = np.array(output.over)
        restarts_within_step = self._program.restart == "same_step"
        restarted = over & restarts_within_step
        before_restart = None
        if restarted.any():  # only such a step has two observations to show
            first = self._program.observe(output.state.game, params, last_obs)
            before_restart = self._for_caller(rows)
            rows = rows._replace(obs=first.obs, info=output.restarted_info | first.mask_info)
            last_obs = first.last_obs

        rows = self._for_caller(rows)
        self._keep(output.state, last_obs)
        self.over = over & ~restarted
        self._active = np.array(rows.info["active"])
        return HostStep(rows, before_restart, restarted.repeat(len(self.learners)))

    def global_observations(self) -> PyTree:
        """Each slot's global observation, `[env, ...]`."""
        return self._for_caller(self._program.global_observations(self.require_reset(), self._params()))

    def _keep(self, state: BatchState, last_obs: PyTree) -> None:
        self.state = state
        self._last = _NOTHING_KEPT if last_obs is None else Observed(state.game, last_obs)
