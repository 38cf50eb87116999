"""A toy game whose results show which level was played, with each source of levels that a game can have."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import specs
from jaxenv.core.levels import LevelStore
from tests.core.test_opponents import Constant


class PrizeState(jaxenv.State):
    prize: jax.Array  # int32[]
    colour: jax.Array  # int32[]; random and in plain sight, but of no effect
    bids: jax.Array  # int32[player]


@dataclass(frozen=True, kw_only=True)
class Prizes(jaxenv.Environment):
    """A level is a number, which every player is paid after two steps. Whoever has bid more by then wins.

    The levels are `prizes`, streamed if there is a `pool_size`; or else `generated` numbers below `highest`.
    With neither, each start draws such a number.
    """

    prizes: tuple[int, ...] = ()
    pool_size: int | None = None
    generated: int = 0
    highest: int = 2**20

    num_players: ClassVar[int] = 2
    observation_spec: ClassVar = specs.Box(0, 2**20, (1,), np.int32)
    action_spec: ClassVar = specs.Discrete(3)

    @property
    def bots(self):
        return {**super().bots, "low": Constant(1), "also_low": Constant(1), "high": Constant(2)}

    @property
    def level_store(self):
        if self.pool_size:
            return LevelStore(len(self.prizes), self.pool_size, lambda index: np.int32(self.prizes[index]))
        return None

    def make_params(self):
        if self.pool_size:
            return jaxenv.Params(levels=self.level_store.pool())
        if self.prizes:
            return jaxenv.Params(levels=jaxenv.LevelPool(np.array(self.prizes, np.int32)))
        return jaxenv.Params(
            levels=jaxenv.LevelGenerator(self.draw, self.generated) if self.generated else None
        )

    def draw(self, key):
        return jax.random.randint(key, (), 0, self.highest, jnp.int32)

    def start(self, key, level, params):
        colour = self.draw(jax.random.fold_in(key, 1))
        return PrizeState(self.draw(key) if level is None else level, colour, jnp.zeros(2, jnp.int32))

    def transition(self, key, state, action, params):
        bids, last = state.bids + action, state.steps == 1
        info = {"outcome": last * jnp.sign(bids - bids[::-1])}
        state = state.replace(bids=bids, colour=self.draw(key))
        return state, jaxenv.Feedback(last * state.prize, last, info=info)

    def observe(self, state, params):
        return jnp.full((2, 1), state.colour)
