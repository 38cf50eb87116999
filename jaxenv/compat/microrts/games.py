"""The batch behind a drop-in: one compiled call a step, with packed results."""

import os
import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters import copies
from jaxenv.compat.microrts.map_paths import find_map
from jaxenv.core import samplers
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.keys import typed
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy
from jaxenv.core.timestep import TimeStep
from jaxenv.games.microrts import MicroRTS
from jaxenv.games.microrts.levels.map_sets import MapSource
from jaxenv.kit import jit_with_env
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

Bot: TypeAlias = Callable[..., str] | str | Policy
"""A function of `microrts_ai`, the name of one of the game's bots, or a Policy."""

Lineup: TypeAlias = tuple[Bot | None, Bot | None]
"""Who plays each of a slot's two seats. None is the caller."""

T = TypeVar("T")


class Packed(NamedTuple):
    """The results of a reset or a step, small enough to copy to the host on every step."""

    obs: np.ndarray
    """`uint32[player, env, height, width]`. Each of the original's planes is one bit."""

    mask: np.ndarray
    """`uint32[player, env, height, width, 2]`. The first word is zero unless a unit awaits an order."""

    raw_rewards: np.ndarray
    """`float32[player, env, 6]`. The rewards of `REWARD_NAMES`, without weights."""

    done: np.ndarray
    """`bool[player, env]`. The episode ended on this step, and the slot has restarted."""


class Games:
    """A batch of microRTS in which each slot keeps its own lineup.

    Args:
        lineups: Who plays in each slot.
        first_maps: The map that each slot starts on.
        cycle_maps: The maps that restarts take in turn. If there are none, a slot stays on its map.
        seed: The seed of the bots' chance, or None for fresh entropy.
        microrts_path: Where maps are looked for, as in `find_map`.
        options: Options of the game.
    """

    def __init__(
        self,
        lineups: Sequence[Lineup],
        first_maps: Sequence[MapSource],
        cycle_maps: Sequence[MapSource],
        seed: int | None,
        microrts_path: str | os.PathLike[str] | None,
        **options: Any,
    ) -> None:
        maps = _distinct([*first_maps, *cycle_maps])
        self.env = MicroRTS(
            map=[find_map(each, microrts_path) for each in maps], observation="compact", **options
        )
        self._first_levels = np.array([maps.index(each) for each in first_maps], np.int32)
        cycle = [maps.index(each) for each in cycle_maps]
        sampler = samplers.Cyclic(cycle) if cycle else samplers.Fixed()

        # Opponents takes each policy and each lineup once, and refers to them by index.
        seated = [[self._policy(bot) for bot in lineup] for lineup in lineups]
        policies = _distinct(policy for lineup in seated for policy in lineup if policy is not None)
        numbered = [
            tuple(CALLER if policy is None else policies.index(policy) for policy in lineup)
            for lineup in seated
        ]
        distinct_lineups = _distinct(numbered)
        self._lineup_ids = np.array([distinct_lineups.index(lineup) for lineup in numbered], np.int32)
        played = Opponents(self.env, policies, lineups=distinct_lineups) if policies else self.env

        self.batch = Batch(played, len(lineups), sampler=sampler)
        self._seed = seed
        self._state: BatchState | None = None
        self._packed: Packed | None = None
        self._copies_keep_seed = seed is not None
        self._salt = copies.no_salt(len(lineups))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Unless the constructor had a seed, a copy finishes the running episodes and then plays its own."""
        vars(self).update(attributes)
        if self._state is not None and not self._copies_keep_seed:
            self._salt = copies.fresh_salt(len(self._salt))

    def _policy(self, bot: Bot | None) -> Policy | None:
        name_or_policy = bot(None) if callable(bot) else bot
        return self.env.bot(name_or_policy) if isinstance(name_or_policy, str) else name_or_policy

    @property
    def packed(self) -> Packed:
        """The latest results. As in the original, the episodes are ready before the first `reset`."""
        return self.reset() if self._packed is None else self._packed

    def reseed(self, seed: int | None) -> None:
        """Give every slot a new key from `seed`, at once. None takes fresh entropy."""
        self._seed = seed
        self._copies_keep_seed = False
        self._salt = copies.no_salt(len(self._salt))
        if self._state is not None:
            self._state = self._state.replace(key=jnp.asarray(self._draw_keys()))

    def reset(self) -> Packed:
        """Restart every slot on the map that it is on, without moving the cycle of maps."""
        copies.note_play()
        if self._state is None:
            keys = typed(jnp.asarray(self._draw_keys()))
            self._state, timestep = self.batch.reset(keys, level_ids=self._first_levels)
        else:
            every_slot = np.ones(self.batch.num_envs, bool)
            raw_keys = copies.salted(np.asarray(self._state.key), self._salt, every_slot)
            state = self._state.replace(key=jnp.asarray(raw_keys))
            self._state, timestep = self.batch.reset_where(state, every_slot, level_ids=state.game.level)
        self._packed = jax.device_get(_packed(timestep))
        return self._packed

    def step(self, action: np.ndarray) -> Packed:
        """Play `action`, an `int8[player, env, height, width, 7]` whose values are in range."""
        state = self._started()
        copies.note_play()
        self._state, packed = _step(
            self.batch, state, action, self._lineup_ids, self._salt, self.batch.params
        )
        self._packed = jax.device_get(packed)
        return self._packed

    def render(self) -> np.ndarray:
        """A picture of the first slot, `uint8[height, width, 3]`."""
        return self.batch.render(self._started(), 0)

    def _started(self) -> BatchState:
        """The state, after a reset if there has been none."""
        if self._state is None:
            self.reset()
        assert self._state is not None
        return self._state

    def _draw_keys(self) -> np.ndarray:
        generator = np.random.default_rng(secrets.randbits(128) if self._seed is None else self._seed)
        return generator.integers(2**32, size=(self.batch.num_envs, 2), dtype=np.uint32)


def _distinct(items: Iterable[T]) -> list[T]:
    """Each item once, in the order of first appearance."""
    return list(dict.fromkeys(items))


def _packed(timestep: TimeStep) -> Packed:
    """Its leaves are still on the device."""
    raw_rewards = timestep.info["raw_rewards"]
    return Packed(timestep.obs, timestep.action_mask, raw_rewards, timestep.done)  # type: ignore[arg-type]


@jit_with_env(static_argnums=0)
def _step(
    batch: Batch, state: BatchState, action: jax.Array, lineup_ids: jax.Array, salt: jax.Array, params: Params
) -> tuple[BatchState, Packed]:
    if isinstance(batch.env, Opponents):  # a restart draws a lineup, but here each slot keeps its own
        state = state.replace(game=batch.env.with_lineup(state.game, lineup_ids))
    state, timestep = batch.step(state, action, params=params)
    # A start holds no chance, so it is soon enough to salt the key after the restart.
    restarted = timestep.done.all(axis=0)
    state = state.replace(key=copies.salted(state.key, salt, restarted))
    return state, _packed(timestep)
