"""Mayari's tick."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.games.microrts.bots.competition.base import CompetitionBot, Decision, carried_along, own_ages
from jaxenv.games.microrts.bots.competition.mayari.advancing import advance
from jaxenv.games.microrts.bots.competition.mayari.building import build_barracks, build_base
from jaxenv.games.microrts.bots.competition.mayari.combat import fight_at_close_range
from jaxenv.games.microrts.bots.competition.mayari.gathering import appoint_gatherers, gather
from jaxenv.games.microrts.bots.competition.mayari.training import may_train, train
from jaxenv.games.microrts.bots.competition.mayari.turn import Turn
from jaxenv.games.microrts.bots.competition.situation import Situation


class MayariMemory(NamedTuple):
    """What Mayari keeps, in the cells where its units stood when it last thought."""

    gatherers: jax.Array
    """`int32[H, W]`. Each gatherer's number in the order of appointment, and elsewhere -1."""

    ages: jax.Array
    """`int32[H, W]`. Which own unit stood in each cell."""


@dataclass(frozen=True)
class Mayari(CompetitionBot):
    """A barracks for each base, Heavy units, and as many workers as the enemy has."""

    def init(self, key: jax.Array) -> MayariMemory:
        nobody = jnp.full(self.shape, -1, jnp.int32)
        return MayariMemory(nobody, nobody)

    def has_work(self, memory: MayariMemory, situation: Situation) -> jax.Array:
        census = situation.census
        budget = situation.scene.stock - census.pending
        return (census.standing > 0) | (census.bases == 0) | may_train(situation, budget)

    def think(self, memory: MayariMemory, situation: Situation) -> Decision:
        (gatherers,) = carried_along(situation.scene, memory.ages, memory.gatherers[None])
        gatherers = jnp.where(situation.census.bases > 0, gatherers, -1)

        turn = fight_at_close_range(Turn.empty(situation), situation)
        turn = build_barracks(turn, situation)
        turn = build_base(turn, situation)
        turn = train(turn, situation)
        gatherers = appoint_gatherers(gatherers, turn, situation)
        turn = gather(turn, situation, gatherers)
        turn = advance(turn, situation)
        return Decision(turn.orders, MayariMemory(gatherers, own_ages(situation.scene)))
