"""A batch that holds its own state, and takes and gives NumPy rows. Every adapter on the host uses one."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.adapters import copies
from jaxenv.adapters.host_actions import checked_rows
from jaxenv.adapters.rows import Restart, RowProgram, Rows
from jaxenv.adapters.seats import Opponent, seated
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.keys import typed
from jaxenv.core.last_obs import Observed
from jaxenv.core.params import Params
from jaxenv.core.samplers import Sampler, Uniform
from jaxenv.core.specs import PyTree

_NOTHING_KEPT = Observed(None, None)


class HostStep(NamedTuple):
    """What `HostBatch.step` gives."""

    rows: Rows
    """The results. In a slot that restarted within the step, `obs` and `info` are the new episode's."""

    before_restart: Rows | None
    """The results from before the restarts within this step, or None if there were none."""

    restarted: np.ndarray
    """`bool[row]`. The row's slot restarted within this step, which happens only under "same_step"."""


class HostBatch:
    """Holds a batch's state between calls. A slot's episode is over once its learners are done.

    A copy finishes the running episodes as the original does, and then plays episodes of its own.

    Args:
        batch: The slots, without auto-reset.
        learners: The players that the caller plays. Each slot has a row for each.
        restart: When a slot restarts once its episode is over.
    """

    params: Params | None
    """Parameters to use in place of the batch's."""

    device_arrays: bool
    """Whether rows stay on the device, as JAX arrays."""

    copies_keep_seed: bool
    """Whether a copy repeats the original's episodes, for an interface that cannot seed a copy."""

    state: BatchState | None
    """The batch's state, or None before the first reset."""

    over: np.ndarray
    """`bool[env]`. The slot's episode is over, and it has not restarted yet."""

    def __init__(self, batch: Batch, learners: tuple[int, ...], restart: Restart) -> None:
        assert not batch.auto_reset, "restarts follow the learners, not the whole game"
        self.batch = batch
        self.env = batch.env
        self.learners = learners
        self.params = None
        self.device_arrays = False
        self.copies_keep_seed = False
        self.state = None
        self.over = np.zeros(batch.num_envs, bool)
        self._program = RowProgram(batch, learners, restart)
        self._active = np.zeros(batch.num_envs * len(learners), bool)
        self._last = _NOTHING_KEPT  # the observation that the next step writes over; no caller ever holds it
        self._salt = copies.no_salt(batch.num_envs)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if not self.copies_keep_seed:
            self._salt = copies.fresh_salt(len(self._salt))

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

    def reset_with_seeds(
        self, seeds: Sequence[int | None], mask: np.ndarray | None = None, level_ids: ArrayLike | None = None
    ) -> Rows:
        """As `reset`, from one seed for each slot. By default every slot restarts.

        A slot without a seed continues its random stream, or at the first reset takes fresh entropy.
        """
        rekeyed = np.array([seed is not None or self.state is None for seed in seeds])
        keys = np.zeros((len(seeds), 2), np.uint32)
        for slot in np.flatnonzero(rekeyed).tolist():
            keys[slot] = draw_key(np.random.default_rng(seeds[slot]))
        if mask is None:
            mask = np.ones_like(rekeyed)
        return self.reset(keys, rekeyed, mask, level_ids)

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
        action = checked_rows(self.batch.env.action_spec, action, self._active, self._name_row, batched)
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

    def require_reset(self) -> BatchState:
        """The state. It raises before the first reset."""
        if self.state is None:
            raise RuntimeError("Call reset first")
        return self.state

    def global_observations(self) -> PyTree:
        """Each slot's global observation, `[env, ...]`."""
        return self._for_caller(self._program.global_observations(self.require_reset(), self._params()))

    def render(self, slot: int) -> np.ndarray:
        """A picture of one slot, `uint8[height, width, 3]`."""
        return self.batch.render(self.require_reset(), slot, params=self._params())

    def frames(self, render_mode: str | None) -> list[np.ndarray] | None:
        """A picture of each slot. Without a `render_mode` it warns and gives None, as Gymnasium does."""
        if render_mode is None:
            warnings.warn('render needs render_mode="rgb_array" to be given to the constructor', stacklevel=3)
            return None
        return [self.render(slot) for slot in range(self.batch.num_envs)]

    def _keep(self, state: BatchState, last_obs: PyTree) -> None:
        self.state = state
        self._last = _NOTHING_KEPT if last_obs is None else Observed(state.game, last_obs)

    def _for_caller(self, tree: PyTree) -> PyTree:
        if self.device_arrays:
            return tree
        return jax.tree.map(np.array, jax.device_get(tree))  # copies, as a view of a JAX array is read-only

    def _params(self) -> Params:
        return self.batch.params if self.params is None else self.params

    def _name_row(self, row: int) -> str:
        slot, learner = divmod(row, len(self.learners))
        player = f"player {self.learners[learner]}"
        is_only_row = len(self._active) == 1
        return player if is_only_row else f"{player} of game {slot} (row {row})"


def draw_key(generator: np.random.Generator) -> np.ndarray:
    """A raw key, `uint32[2]`. Seeds go through NumPy because JAX would drop their high bits."""
    return generator.integers(2**32, size=2, dtype=np.uint32)
