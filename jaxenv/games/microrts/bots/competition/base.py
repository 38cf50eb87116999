"""What CoacAI and Mayari share: they take a few counts on every tick, and think only when there is work."""

import abc
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import StateView
from jaxenv.games.microrts.bots.competition.draws import make_draws
from jaxenv.games.microrts.bots.competition.situation import BY_MOVE, BY_PRODUCTION, Situation
from jaxenv.games.microrts.bots.scene import Bot, Scene, waiting
from jaxenv.games.microrts.config.options import Impl
from jaxenv.games.microrts.config.units import ActionType
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.geometry import AROUND_DX, AROUND_DY, at_destinations
from jaxenv.kit import materialize, rarely

WAIT_TICKS = 1  # every wait of these bots


class Decision(NamedTuple):
    """The result of one tick."""

    orders: jax.Array
    """`uint32[H, W]`. The order list."""

    memory: Any
    """What the bot keeps."""


@dataclass(frozen=True)
class CompetitionBot(Bot):
    """Its `params` are None, or draws to play in place of its own.

    Those are directions, `int[2, H, W]`: in each unit's cell that of its random step, and then that of its
    closing step. A unit draws for itself where the direction is -1, and passes over one that it may not take.
    """

    shape: tuple[int, int]
    """`(H, W)` of the padded board, which sizes the memory."""

    impl: Impl = "jax"
    """Whether plain JAX or Warp kernels find its paths."""

    def act(
        self, params: jax.Array | None, memory: Any, key: jax.Array, view: StateView
    ) -> tuple[jax.Array, Any]:
        state = view.state
        if reason := reason_to_refuse(type(self).__name__, state.seen is not None, state.unit_table):
            raise ValueError(reason)
        enemy_stock = jnp.where(view.player == 1, state.stock[0], state.stock[1])
        situation = Situation(Scene.of(view), state.size, enemy_stock, state.next_age, self.impl)
        decision = self._decide(memory, situation, key, params)
        return decision.orders, decision.memory

    @abc.abstractmethod
    def has_work(self, memory: Any, situation: Situation) -> jax.Array:
        """`bool[]`. It is false only if `think` would let all idle units wait, and learn nothing new."""

    @abc.abstractmethod
    def think(self, memory: Any, situation: Situation) -> Decision:
        """This tick's orders, and the next memory."""

    @partial(jax.jit, static_argnums=0)
    def _decide(self, memory: Any, situation: Situation, key: jax.Array, draws: jax.Array | None) -> Decision:
        def think(last: Decision, situation: Situation, key: jax.Array, draws: jax.Array | None) -> Decision:
            orders = situation.scene.orders
            marks = jnp.where(words.ACTION.get(orders) == ActionType.MOVE, BY_MOVE, BY_PRODUCTION)
            reserved = at_destinations(orders, marks).astype(jnp.uint8)
            situation = situation.replace(reserved=reserved, draws=make_draws(key, self.shape, draws))
            return self.think(last.memory, situation)

        with jax.named_scope(type(self).__name__.lower()):
            situation = situation.counted()
            unchanged = Decision(waiting(situation.scene, WAIT_TICKS), memory)
            has_work = self.has_work(memory, situation)
            return rarely(has_work, think, unchanged, situation, key, draws, one_in=4, accelerator_one_in=1)


def reason_to_refuse(name: str, has_fog: bool, unit_table: int) -> str | None:
    """Why neither bot can play such a game, or None if they can."""
    if has_fog:
        return (
            f"{name} cannot play under fog: the original fails as soon as it sees no enemy. "
            'Use fog="off", or one of the po_ rushes.'
        )
    if unit_table != 1:
        return f"{name} plays only with unit_table=1, because its rules for other tables are not known."
    return None


def carried_along(scene: Scene, last_ages: jax.Array, planes: jax.Array) -> jax.Array:
    """What was noted in the cells of own units, moved to where they stand now. New units get -1.

    A bot thinks whenever a unit is idle, so each has taken at most one step since.

    Args:
        scene: The present.
        last_ages: `int32[H, W]`. From `own_ages`, when the notes were made.
        planes: `int32[note, H, W]`.
    """
    height, width = last_ages.shape
    notes = jnp.concatenate([last_ages[None], planes])
    padded = materialize(jnp.pad(notes, ((0, 0), (1, 1), (1, 1)), constant_values=-1))
    moved = jnp.full_like(planes, -1)
    for dx, dy in zip(AROUND_DX.tolist(), AROUND_DY.tolist(), strict=True):
        window = padded[:, 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]
        moved = jnp.where(scene.own & (window[0] == scene.age), window[1:], moved)
    return moved


def own_ages(scene: Scene) -> jax.Array:
    """`int32[H, W]`: the age of each own unit, which names it, and elsewhere -1."""
    return jnp.where(scene.own, scene.age, -1)
