"""The games behind a drop-in: one compiled call a step, with packed results."""

import os
import re
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.adapters import copies
from jaxenv.core import samplers
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.timestep import TimeStep
from jaxenv.games.microrts import MicroRTS
from jaxenv.kit import jit_with_env
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.seating import CALLER

# The original's files that equal a built-in map. The name with an A is a copy of the one without.
_BUILT_IN = re.compile(r"(?:\./)?maps/(?:(4x4)/(basesWorkers\1)|(8x8|16x16)/(basesWorkers\3)A?)\.xml")


class Packed(NamedTuple):
    """Leaves are `[player, game, ...]`."""

    obs: np.ndarray  # uint32[2, game, H, W]
    mask: np.ndarray  # uint32[2, game, H, W, 2]
    raw_rewards: np.ndarray  # float32[2, game, 6]
    done: np.ndarray  # bool[2, game]


class Games:
    """Each game has a fixed pair of seats, in which None is the caller and anything else a bot."""

    def __init__(
        self,
        seats: Sequence[tuple[Any, Any]],
        first_maps: Sequence[Any],
        cycle_maps: Sequence[Any],
        seed: int | None,
        **options: Any,
    ) -> None:
        maps = list(dict.fromkeys([*first_maps, *cycle_maps]))
        self.env = MicroRTS(map=[_resolve(each) for each in maps], observation="compact", **options)
        chosen = [[None if each is None else self._policy(each) for each in pair] for pair in seats]
        policies = list(dict.fromkeys(each for pair in chosen for each in pair if each is not None))
        of_game = [
            tuple(CALLER if each is None else policies.index(each) for each in pair) for pair in chosen
        ]
        lineups = list(dict.fromkeys(of_game))
        self._lineups = np.array([lineups.index(each) for each in of_game], np.int32)
        self._first_levels = np.array([maps.index(each) for each in first_maps], np.int32)
        sampler = (
            samplers.Cyclic([maps.index(each) for each in cycle_maps])
            if len(cycle_maps)
            else samplers.Fixed()
        )
        played = Opponents(self.env, policies, lineups=lineups) if policies else self.env
        self.batch = Batch(played, len(seats), sampler=sampler)
        self._seed = seed
        self._state: BatchState | None = None
        self._packed: Packed | None = None
        self._copies_keep_seed = seed is not None
        self._salt = copies.no_salt(len(seats))

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        """Unless the constructor had a seed, a copy finishes the running games and then plays its own."""
        vars(self).update(attributes)
        if self._state is not None and not self._copies_keep_seed:
            self._salt = copies.fresh_salt(len(self._salt))

    def _policy(self, bot: Any) -> Any:
        bot = bot(None) if callable(bot) else bot
        return self.env.bot(bot) if isinstance(bot, str) else bot

    @property
    def packed(self) -> Packed:
        """The latest results. As in the original, the games are ready before the first `reset`."""
        return self.reset() if self._packed is None else self._packed

    def reseed(self, seed: int | None) -> None:
        self._seed = seed
        self._copies_keep_seed = False
        self._salt = copies.no_salt(len(self._salt))
        if self._state is not None:
            self._state = self._state.replace(key=jnp.asarray(self._draw_keys()))

    def reset(self) -> Packed:
        """Restart every game on the map that it is on, without moving the cycle of maps."""
        copies.note_play()
        if self._state is None:
            keys = jax.random.wrap_key_data(jnp.asarray(self._draw_keys()), impl="threefry2x32")
            self._state, ts = self.batch.reset(keys, level_ids=self._first_levels)
        else:
            everything = np.ones(self.batch.num_envs, bool)
            state = self._state.replace(key=copies.salted(self._state.key, self._salt, everything))
            self._state, ts = self.batch.reset_where(state, everything, level_ids=state.game.level)
        self._packed = jax.device_get(_packed(ts))
        return self._packed

    def step(self, action: np.ndarray) -> Packed:
        if self._state is None:
            self.reset()
        copies.note_play()
        self._state, packed = _step(
            self.batch, self._state, action, self._lineups, self._salt, self.batch.params
        )
        self._packed = jax.device_get(packed)
        return self._packed

    def render(self) -> np.ndarray:
        if self._state is None:
            self.reset()
        assert self._state is not None
        return self.batch.render(self._state, 0)

    def _draw_keys(self) -> np.ndarray:
        generator = np.random.default_rng(secrets.randbits(128) if self._seed is None else self._seed)
        return generator.integers(2**32, size=(self.batch.num_envs, 2), dtype=np.uint32)


def _resolve(path: Any) -> Any:
    if isinstance(path, str | os.PathLike) and not Path(path).is_file():
        built_in = _BUILT_IN.fullmatch(os.fspath(path).replace("\\", "/"))
        if built_in:
            return built_in[2] or built_in[4]
    return path


def _packed(ts: TimeStep) -> Any:
    return Packed(ts.obs, ts.action_mask, ts.info["raw_rewards"], ts.done)  # type: ignore[arg-type]


@jit_with_env(static_argnums=0)
def _step(
    batch: Batch, state: BatchState, action: Any, lineups: Any, salt: Any, params: Any
) -> tuple[BatchState, Any]:
    if isinstance(batch.env, Opponents):  # a restart draws a lineup, but here each game keeps its own
        state = state.replace(game=batch.env.with_lineup(state.game, lineups))
    state, ts = batch.step(state, action, params=params)
    # A start holds no chance, so it is soon enough to salt the key after the restart.
    state = state.replace(key=copies.salted(state.key, salt, ts.done.all(axis=0)))
    return state, _packed(ts)
