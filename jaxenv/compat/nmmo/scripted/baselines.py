"""The scripted players, one at a time. Each gives an action that `TeamBasedEnv.step` takes as it is."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import jax
import numpy as np

from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.encoding import KitAction, to_kit
from jaxenv.compat.nmmo.tables import KitObservation, senses_from
from jaxenv.core.specs import PyTree
from jaxenv.games.nmmo import NMMO, NMMOParams
from jaxenv.games.nmmo.bots.decisions import Settings, decide
from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.kit import Dice, jit_with_env, trees


class Scripted:
    """One player. It keeps no memory, and draws from what it sees, so a seeded episode repeats.

    Args:
        config: The settings of the episodes that it plays.
        idx: Its number in its team.
    """

    role: ClassVar[Role]
    """How it plays. Each subclass has its own."""

    def __init__(self, config: CompetitionConfig, idx: int) -> None:
        self.config = config
        self.iden = idx
        self.game = config.game()

    def __call__(self, obs: KitObservation) -> KitAction:
        """Its action for `obs`, which is one member's observation."""
        return act_together([self], [obs])[0]


def act_together(players: Sequence[Scripted], observations: Sequence[KitObservation]) -> list[KitAction]:
    """The actions of up to a team of `players`, from one of `observations` each, in one compiled call."""
    for obs in observations:
        if not isinstance(obs, dict) or "Entity" not in obs:
            raise ValueError(
                f"A player takes one member's observation, not \"stat\" or a team's: {obs!r:.80}"
            )
    game = players[0].game
    spare = game.team_size - len(players)  # the call always has a team's size, so that it compiles once

    def padded(leaf: np.ndarray) -> np.ndarray:
        return np.concatenate([leaf, leaf[:1].repeat(spare, axis=0)])

    senses = jax.tree.map(padded, senses_from(game, observations))
    roles = np.array([player.role for player in players] + [Role.RANDOM] * spare, np.int32)
    chosen = jax.device_get(_decide(game, _numbers(game), roles, senses, _seeds(senses)))
    return [to_kit(game, trees.index(chosen, index)) for index in range(len(players))]


def _seeds(senses: Senses) -> np.ndarray:
    """`uint32[player, 2]`: a checksum of whom each player sees and where, and its age."""
    seen = np.hstack([senses.others.id, senses.others.row, senses.others.col])
    checksums = [zlib.crc32(row.tobytes()) for row in seen]
    return np.column_stack([checksums, senses.me.time_alive]).astype(np.uint32)


@lru_cache(maxsize=1)
def _numbers(game: NMMO) -> NMMOParams:
    return trees.strongly_typed(NMMOParams(**game.numbers()))


@jit_with_env(static_argnums=0)
def _decide(game: NMMO, numbers: NMMOParams, roles: jax.Array, senses: Senses, seeds: jax.Array) -> PyTree:
    return decide(Settings(game, numbers, mended=True), roles, senses, Dice(seeds))


class Random(Scripted):
    """Moves at random."""

    role = Role.RANDOM


class Forage(Scripted):
    """Looks for food and water, and never fights."""

    role = Role.FORAGE


class Fisher(Scripted):
    """Gathers fish."""

    role = Role.FISHER


class Herbalist(Scripted):
    """Gathers herbs."""

    role = Role.HERBALIST


class Prospector(Scripted):
    """Gathers ore."""

    role = Role.PROSPECTOR


class Carver(Scripted):
    """Gathers wood from trees."""

    role = Role.CARVER


class Alchemist(Scripted):
    """Gathers crystals."""

    role = Role.ALCHEMIST


class Melee(Scripted):
    """Fights in the melee style."""

    role = Role.MELEE


class Range(Scripted):
    """Fights in the range style."""

    role = Role.RANGE


class Mage(Scripted):
    """Fights in the mage style."""

    role = Role.MAGE
