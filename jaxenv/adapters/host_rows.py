"""What every batch on the host has: it holds its own state, and takes and gives rows."""

import abc
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.adapters import copies
from jaxenv.adapters.host_actions import checked_on_device, checked_rows
from jaxenv.adapters.rows import Rows
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree


class HostStep(NamedTuple):
    """What a step gives."""

    rows: Rows
    """The results. In a row that restarted within the step, `obs` and `info` are the new episode's."""

    before_restart: Rows | None
    """The results from before the restarts within this step, or None if there were none."""

    restarted: np.ndarray
    """`bool[row]`. The row restarted within this step, which happens only under "same_step"."""


class HostRows(abc.ABC):
    """A copy finishes the running episodes as the original does, and then plays episodes of its own.

    Args:
        batch: The slots, without auto-reset.
        learners: The players that the caller plays.
        num_rows: How many of them it plays at once, in all slots together.
    """

    params: Params | None
    """Parameters to use in place of the batch's."""

    device_arrays: bool
    """Whether rows stay on the device, as JAX arrays."""

    copies_keep_seed: bool
    """Whether a copy repeats the original's episodes, for an interface that cannot seed a copy."""

    state: BatchState | None
    """The batch's state, or None before the first reset."""

    def __init__(self, batch: Batch, learners: tuple[int, ...], num_rows: int) -> None:
        assert not batch.auto_reset, "restarts follow the learners, not the whole game"
        self.batch = batch
        self.env = batch.env
        # A game may build its specs anew on each call, which would take a tenth of a step.
        self.observation_spec = self.env.observation_spec
        self.action_spec = self.env.action_spec
        self.learners = learners
        self.num_games = batch.num_envs  # as the caller asked; each takes one seed
        self.num_rows = num_rows
        self.params = None
        self.device_arrays = False
        self.copies_keep_seed = False
        self.state = None
        self._salt = copies.no_salt(batch.num_envs)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        if not self.copies_keep_seed:
            self._salt = copies.fresh_salt(len(self._salt))

    @property
    @abc.abstractmethod
    def places(self) -> np.ndarray:
        """`int[row]`. Whom each row plays, as `slot * len(learners) + learner`."""

    @property
    @abc.abstractmethod
    def ended(self) -> np.ndarray:
        """`bool[row]`. The row waits for a restart."""

    @abc.abstractmethod
    def reset_with_seeds(
        self, seeds: Sequence[int | None], rows: np.ndarray | None = None, level_ids: ArrayLike | None = None
    ) -> Rows:
        """Restart some rows, and give all. The first reset starts every row.

        Args:
            seeds: One for each game. Without one it goes on with its random stream, or at first takes fresh
                entropy.
            rows: `bool[row]`. Those that restart, which are all of a game's or none. By default all do.
            level_ids: One level id, or one for each game. By default the sampler chooses.
        """

    @abc.abstractmethod
    def step(self, action: PyTree) -> HostStep:
        """Play `action`, which is `[row, ...]`. A bad one raises before anything changes."""

    @property
    def slots(self) -> np.ndarray:
        """`int[row]`. The slot in which each row plays."""
        return self.places // len(self.learners)

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return getattr(self.env.unwrapped, "render_fps", 30)

    def require_reset(self) -> BatchState:
        """The state. It raises before the first reset."""
        if self.state is None:
            raise RuntimeError("Call reset first")
        return self.state

    def render(self, slot: int) -> np.ndarray:
        """A picture of one slot, `uint8[height, width, 3]`."""
        return self.batch.render(self.require_reset(), slot, params=self._params())

    def frames(self, render_mode: str | None) -> dict[int, np.ndarray] | None:
        """A picture of each slot that has a row. With no `render_mode` it warns, as Gymnasium does."""
        if render_mode is None:
            warnings.warn('render needs render_mode="rgb_array" to be given to the constructor', stacklevel=3)
            return None
        return {slot: self.render(slot) for slot in np.unique(self.slots).tolist()}

    def _keys_from(self, seeds: Sequence[int | None]) -> tuple[np.ndarray, np.ndarray]:
        """Raw keys as `uint32[game, 2]`, and `bool[game]` for the games that take theirs."""
        rekeyed = np.array([seed is not None or self.state is None for seed in seeds])
        keys = np.zeros((len(seeds), 2), np.uint32)
        for game in np.flatnonzero(rekeyed).tolist():
            keys[game] = draw_key(np.random.default_rng(seeds[game]))
        return keys, rekeyed

    def _slots_of(self, rows: np.ndarray, counted: np.ndarray) -> np.ndarray:
        """`bool[env]`: the slots of these `rows`. It raises unless those have all their `counted` rows."""
        slots = np.zeros(self.batch.num_envs, bool)
        slots[self.slots[rows & counted]] = True
        if (slots[self.slots] & counted & ~rows).any():
            raise ValueError("reset_mask must hold all rows of a game or none, because they restart together")
        return slots

    def _checked(self, action: PyTree, active: np.ndarray, batched: bool = True) -> PyTree:
        on_device = checked_on_device(self.env, action, active) if self.device_arrays else None
        if on_device is not None:
            return on_device
        return checked_rows(self.action_spec, action, active, self._name_row, batched)

    def _for_caller(self, tree: PyTree) -> PyTree:
        if self.device_arrays:
            return tree
        return jax.tree.map(np.array, jax.device_get(tree))  # copies, as a view of a JAX array is read-only

    def _params(self) -> Params:
        return self.batch.params if self.params is None else self.params

    def _name_row(self, row: int) -> str:
        slot, learner = divmod(int(self.places[row]), len(self.learners))
        player = f"player {self.learners[learner]}"
        return player if self.num_rows == 1 else f"{player} of game {slot} (row {row})"


def draw_key(generator: np.random.Generator) -> np.ndarray:
    """A raw key, `uint32[2]`. Seeds go through NumPy because JAX would drop their high bits."""
    return generator.integers(2**32, size=2, dtype=np.uint32)
