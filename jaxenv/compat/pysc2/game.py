"""One running episode, with its agents and its bot."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.compat.pysc2.seat import CheckedCall, Seat
from jaxenv.core import keys
from jaxenv.core.params import Params
from jaxenv.core.policies import StateView
from jaxenv.games.sc2 import SC2
from jaxenv.games.sc2.rules import game_loop
from jaxenv.games.sc2.state import SC2State, sides
from jaxenv.kit import Dice, jit_with_env, trees


class Standing(NamedTuple):
    """How far an episode has come."""

    loop: Any
    """`int32[]`. The game loops played so far."""

    is_over: Any
    """`bool[]`. Whether the map has ended it, by its timer or otherwise."""

    outcome: Any
    """`int32[player]`. Once it is over, 1 for a winner and -1 for a loser."""


class BotSeat(NamedTuple):
    """The place of a `Bot`."""

    engine: SC2
    """The environment through whose interface it plays."""

    player: int
    """Which player it is."""


class Game:
    """One episode, which starts at once.

    Args:
        seats: One for each agent.
        bot: The bot's, if there is one.
        key: `uint32[2]`. The raw key of the episode.
    """

    def __init__(self, seats: list[Seat], bot: BotSeat | None, key: np.ndarray) -> None:
        self.seats = seats
        self._bot = bot
        self._engine = seats[0].engine  # all of them have the same rules
        self.state, self._key = _start(self._engine, key, self._engine.params)
        self._bot_memory = None if bot is None else bot.engine.bot("scripted").init(keys.typed(self._key))
        self._look()

    def play(self, calls: list[list[CheckedCall]], loops: int) -> None:
        """Carry out each agent's `calls` and one of the bot's, and then run that many game `loops`."""
        if self._bot is not None:
            engine, player = self._bot
            self.state, self._bot_memory = _play_bot(engine, player, self.state, self._bot_memory, self._key)
        for seat, own_calls in zip(self.seats, calls, strict=True):
            self.state = seat.act(self.state, own_calls)
        self.state, self._key = _run(self._engine, self.state, self._key, np.int32(loops))
        self._look()

    def _look(self) -> None:
        standing = _standing(self._engine, self.state)
        for seat in self.seats:
            seat.look(self.state)
        self.standing: Standing = jax.device_get(standing)


def _split(key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A key to use, and the raw key to keep."""
    used, kept = jax.random.split(keys.typed(key))
    return used, jax.random.key_data(kept)


@jit_with_env(static_argnums=0)
def _start(engine: SC2, key: jax.Array, params: Params) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return engine.begin(used, 0, params), kept


@jit_with_env(static_argnums=(0, 1))
def _play_bot(engine: SC2, player: int, state: SC2State, memory: Any, key: jax.Array) -> tuple[SC2State, Any]:
    view = StateView(state=state, player=jnp.int32(player), params=None)
    action, memory = engine.bot("scripted").act(None, memory, keys.typed(key), view)
    outcome = engine.interface.apply(sides.seen_by(state, player), action)
    return trees.strongly_typed((sides.restored(outcome.state), memory))


@jit_with_env(static_argnums=0)
def _run(engine: SC2, state: SC2State, key: jax.Array, loops: jax.Array) -> tuple[SC2State, jax.Array]:
    used, kept = _split(key)
    return trees.strongly_typed(game_loop.run(state, Dice.of(used), loops)), kept


@jit_with_env(static_argnums=0)
def _standing(engine: SC2, state: SC2State) -> Standing:
    is_decided, is_out_of_time = game_loop.is_decided(state), game_loop.is_out_of_time(state)
    # As in PySC2, to last until a mini-game's timer ends is to win it.
    outcome = (
        jnp.where(is_decided, -1, is_out_of_time)[None] if state.script is None else state.script.outcome
    )
    return Standing(state.loop, is_decided | is_out_of_time, outcome)
