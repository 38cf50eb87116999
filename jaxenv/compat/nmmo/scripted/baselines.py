"""The scripted players, one at a time. Each gives an action that `TeamBasedEnv.step` takes as it is."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import jax
import numpy as np

from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.encoding import to_kit
from jaxenv.compat.nmmo.tables import senses_from
from jaxenv.games.nmmo import NMMO, NMMOParams
from jaxenv.games.nmmo.bots.decisions import Settings, decide
from jaxenv.games.nmmo.bots.senses import Role, Senses
from jaxenv.kit import Dice, jit_with_env, trees


class Scripted:
    """It keeps no memory, and draws from what it sees, so a seeded episode repeats."""

    role: ClassVar[Role]

    def __init__(self, config: CompetitionConfig, idx: int) -> None:
        self.config, self.iden, self.game = config, idx, config.game()

    def __call__(self, obs: dict[str, Any]) -> dict[Any, Any]:
        return act_together([self], [obs])[0]


def act_together(players: Sequence[Scripted], observations: Sequence[Any]) -> list[dict[Any, Any]]:
    """Up to a team of players in one compiled call, whose size is always that of a team."""
    for obs in observations:
        if not isinstance(obs, dict) or "Entity" not in obs:
            raise ValueError(
                f"A player takes one member's observation, not \"stat\" or a team's: {obs!r:.80}"
            )
    game = players[0].game
    spare = game.team_size - len(players)
    senses = jax.tree.map(
        lambda leaf: np.concatenate([leaf, leaf[:1].repeat(spare, axis=0)]),
        senses_from(game, list(observations)),
    )
    roles = np.array([player.role for player in players] + [Role.RANDOM] * spare, np.int32)
    seeds = [
        (zlib.crc32(own.tobytes()), int(age))
        for own, age in zip(np.hstack(senses.others[:3]), senses.me.time_alive, strict=True)
    ]
    chosen = jax.device_get(_decide(game, _numbers(game), roles, senses, np.array(seeds, np.uint32)))
    return [to_kit(game, trees.index(chosen, index)) for index in range(len(players))]


@lru_cache(maxsize=1)
def _numbers(game: NMMO) -> NMMOParams:
    return trees.strongly_typed(NMMOParams(**game.numbers()))


@jit_with_env(static_argnums=0)
def _decide(game: NMMO, numbers: NMMOParams, roles: jax.Array, senses: Senses, seeds: jax.Array) -> Any:
    return decide(Settings(game, numbers, mended=True), roles, senses, Dice(seeds))


class Random(Scripted):
    role = Role.RANDOM


class Forage(Scripted):
    role = Role.FORAGE


class Fisher(Scripted):
    role = Role.FISHER


class Herbalist(Scripted):
    role = Role.HERBALIST


class Prospector(Scripted):
    role = Role.PROSPECTOR


class Carver(Scripted):
    role = Role.CARVER


class Alchemist(Scripted):
    role = Role.ALCHEMIST


class Melee(Scripted):
    role = Role.MELEE


class Range(Scripted):
    role = Role.RANGE


class Mage(Scripted):
    role = Role.MAGE
