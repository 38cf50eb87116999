"""The scripted players, one at a time. Each gives an action that `TeamBasedEnv.step` takes as it is."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import ClassVar

import jax
import numpy as np

from jaxenv.compat.nmmo import action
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

    As in the kit, calling this base class begins a turn with empty `actions`, to which the other methods add.

    Args:
        config: The settings of the episodes that it plays.
        idx: Its number in its team.
    """

    role: ClassVar[Role] = Role.FORAGE
    """How it plays."""

    def __init__(self, config: CompetitionConfig, idx: int) -> None:
        self.config = config
        self.iden = idx
        self.game = config.game()
        self.actions: KitAction = {}
        self._plan: KitAction = {}  # all that its role does on this turn
        self._planned_for: KitObservation | None = None

    def __call__(self, obs: KitObservation) -> KitAction:
        """Its action for `obs`, which is one member's observation."""
        if obs is not self._planned_for:
            plan_together([self], [obs])
        self._planned_for = None
        self.actions = {}
        return self.actions

    def use(self) -> None:
        """Add its role's use of an item to `actions`, if there is one."""
        self._follow_plan(action.Use)

    def exchange(self) -> None:
        """Add its role's sale and purchase."""
        self._follow_plan(action.Sell, action.Buy)

    def _follow_plan(self, *kinds: action.Node) -> None:
        self.actions |= {kind: self._plan[kind] for kind in kinds if kind in self._plan}


def _whole_turn(self: Scripted, obs: KitObservation) -> KitAction:
    """Its action for `obs`, which is one member's observation."""
    Scripted.__call__(self, obs)
    self._follow_plan(action.Move, action.Attack)
    self.use()
    self.exchange()
    return self.actions


def plan_together(players: Sequence[Scripted], observations: Sequence[KitObservation]) -> None:
    """Prepare up to a team of `players` for one of `observations` each, in one compiled call."""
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
    for index, (player, obs) in enumerate(zip(players, observations, strict=True)):
        player._plan, player._planned_for = to_kit(game, trees.index(chosen, index)), obs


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
    __call__ = _whole_turn


class Forage(Scripted):
    """Looks for food and water, and never fights."""

    __call__ = _whole_turn


class Gather(Scripted):
    """The base of the five gatherers."""

    __call__ = _whole_turn


class Fisher(Gather):
    """Gathers fish."""

    role = Role.FISHER


class Herbalist(Gather):
    """Gathers herbs."""

    role = Role.HERBALIST


class Prospector(Gather):
    """Gathers ore."""

    role = Role.PROSPECTOR


class Carver(Gather):
    """Gathers wood from trees."""

    role = Role.CARVER


class Alchemist(Gather):
    """Gathers crystals."""

    role = Role.ALCHEMIST


class Combat(Scripted):
    """The base of the three fighters. By itself it fights as `Melee`."""

    role = Role.MELEE
    __call__ = _whole_turn


class Melee(Combat):
    """Fights in the melee style."""

    role = Role.MELEE


class Range(Combat):
    """Fights in the range style."""

    role = Role.RANGE


class Mage(Combat):
    """Fights in the mage style."""

    role = Role.MAGE
