"""Where new NPCs appear, and what they are like."""

from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.chance import Births
from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Item, Kind, Style
from jaxenv.games.nmmo.rules.listed import FEW_WORLDS
from jaxenv.games.nmmo.rules.skills import SKILLS, level_at
from jaxenv.games.nmmo.state import Entities, NMMOState, Traits
from jaxenv.games.nmmo.state.geometry import is_walkable
from jaxenv.kit import CellList, Dice, rarely, take


class Population(NamedTuple):
    """What births change in a state."""

    npcs: Entities
    traits: Traits
    born: jax.Array  # int32[]


class Seats(NamedTuple):
    """Which indices of the NPCs the newborn take. Each field is `[npc]`."""

    filled: jax.Array  # bool; it gets one
    rank: jax.Array  # int32; how many are born before it in this step
    attempt: jax.Array  # int32; the attempt that it comes from

    @classmethod
    def of(cls, free: jax.Array, born: jax.Array) -> Self:
        """The attempts that succeed, `born[attempt]`, take the indices that are `free[npc]`, in order."""
        rank = jnp.cumsum(free, dtype=jnp.int32) - 1
        # The attempts are few, so this running count is one kernel where `cumsum` is several.
        births_so_far = (np.tri(len(born), dtype=bool) & born).sum(axis=1, dtype=jnp.int32)
        attempt = (births_so_far[:, None] <= rank).sum(axis=0, dtype=jnp.int32)
        return cls(free & (rank < births_so_far[-1]), rank, attempt)


class Origin(NamedTuple):
    """What a newborn's place makes of it. Each field is `int32[npc]`."""

    kind: jax.Array
    level: jax.Array
    ring: jax.Array


def no_npcs(game: Options) -> tuple[Entities, Traits]:
    """The NPCs before any is born."""
    zeros = jnp.zeros(game.npcs, jnp.int32)
    return Entities.blank(game.npcs), Traits(*[zeros] * len(Traits._fields))


@jax.named_scope("npc_births")
def refill(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> NMMOState:
    """Give birth to NPCs in the places of dead ones, in `npc_attempts` attempts.

    There is one attempt for each dead NPC on the ring of its birth, and the others are anywhere.
    """
    assert state.npcs is not None
    assert state.traits is not None
    population = Population(state.npcs, state.traits, state.npcs_born)
    inputs = state.tiles, dice, params.numbers, params.given.births
    has_room = ~state.npcs.alive.all()
    npcs, traits, born = rarely(
        has_room, partial(_refilled, game), population, *inputs, accelerator_one_in=1, least_chunk=FEW_WORLDS
    )
    return state.replace(npcs=npcs, traits=traits, npcs_born=born)


def _refilled(
    game: Options,
    population: Population,
    tiles: jax.Array,
    dice: Dice,
    params: NMMOParams,
    births: Births | None,
) -> Population:
    free = ~population.npcs.alive
    traits = population.traits
    queue = CellList.of(free & (traits.ring > 0))
    _, forebear, is_successor = queue.chunk(jnp.int32(0), game.npc_attempts)
    if births is None:
        births = _draw_births(game, tiles, is_successor * take(traits.ring, forebear), dice, params)
    last_tried = jnp.where(is_successor, forebear, NOBODY).max()
    traits = traits._replace(ring=jnp.where(free & (np.arange(game.npcs) <= last_tried), 0, traits.ring))

    # An index whose successor must wait for a later step stays unused: every attempt is then a successor's.
    seats = Seats.of(free & (traits.ring == 0), births.born)
    births = Births(*(take(each, seats.attempt) for each in births))
    ring = _ring_of(game, births.row, births.col)
    origin = Origin(*_kind_and_level(game, ring), ring)
    return with_newborn(game, population._replace(traits=traits), seats, births, origin, params)


def with_newborn(
    game: Options, population: Population, seats: Seats, births: Births, origin: Origin, params: NMMOParams
) -> Population:
    """The population with new NPCs in the `seats` that are filled. The fields of `births` are `[npc]`."""
    new = _newborn(game, births, origin, -1 - population.born - seats.rank, params)
    npcs, traits = jax.tree.map(lambda new, old: jnp.where(seats.filled, new, old), new, population[:2])
    return Population(npcs, traits, population.born + seats.filled.sum(dtype=jnp.int32))


def _ring_of(game: Options, row: jax.Array, col: jax.Array) -> jax.Array:
    """The distance of a place from the edge of the playable square."""
    low, high = game.map_border, game.map_border + game.map_center - 1
    return jnp.minimum(jnp.minimum(row, col) - low, high - jnp.maximum(row, col))


def _kind_and_level(game: Options, ring: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The Kind and the level of an NPC that is born on each `ring`."""
    danger = 2 * np.arange(game.map_center // 2) / game.map_center
    kinds = np.select(
        [danger >= game.npc_hostile_from, danger >= game.npc_neutral_from],
        [Kind.HOSTILE, Kind.NEUTRAL],
        Kind.PASSIVE,
    )
    levels = danger * (game.npc_max_level - game.npc_min_level) + game.npc_min_level
    if not game.has("progression"):
        levels = np.zeros_like(levels)
    return take(kinds.astype(np.int32), ring), take(levels.astype(np.int32), ring)


def _draw_births(game: Options, tiles: jax.Array, ring: jax.Array, dice: Dice, params: NMMOParams) -> Births:
    """Draw each attempt on its `ring[attempt]`, or anywhere if that is 0."""
    count = game.npc_attempts
    low = game.map_border + ring
    side = game.map_center - 2 * ring
    along, anywhere = (low + dice.below(side, purpose, count) for purpose in ("along", "across"))
    edge = dice.below(4, "edge", count)  # north, south, west or east
    is_far_edge = edge & 1
    across = jnp.where(ring > 0, low + is_far_edge * (side - 1), anywhere)
    row, col = jnp.where(edge < 2, across, along), jnp.where(edge < 2, along, across)
    _, level = _kind_and_level(game, _ring_of(game, row, col))
    strength = level - dice.uniform("strength", count)

    def geared(value: jax.Array) -> jax.Array:
        return value.astype(jnp.int32) * game.has("equipment")

    return Births(
        born=is_walkable(take(tiles.ravel(), row * game.map_size + col)),
        row=row,
        col=col,
        style=dice.below(len(Style), "style", count),
        item_level=geared(5 * strength),
        offense=geared(params.npc_base_damage + params.npc_level_damage * strength),
        defense=geared(params.npc_base_defense + params.npc_level_defense * strength),
        armor=geared(Item.HAT + dice.below(3, "armor", count)),
        tool=(Item.ROD + dice.below(5, "tool", count)) * game.has("profession"),
    )


def _newborn(
    game: Options, births: Births, origin: Origin, ids: jax.Array, params: NMMOParams
) -> tuple[Entities, Traits]:
    kind, level, ring = origin
    supplies = jnp.asarray(params.max_resource * game.has("resource"))
    own_skill = births.style == SKILLS
    npcs = Entities.blank(game.npcs)._replace(
        id=ids,
        kind=kind,
        row=births.row,
        col=births.col,
        gold=level * game.has("exchange"),
        health=jnp.asarray(params.max_health),
        food=supplies,
        water=supplies,
        level=own_skill * level,
        # The original reads the level as experience, and stores the level that this would reach.
        experience=own_skill * level_at(level, params) * game.has("progression"),
    )
    traits = Traits(
        style=births.style,
        item_level=births.item_level,
        offense=births.offense,
        defense=births.defense,
        armor=births.armor,
        tool=births.tool,
        ring=ring,
        target=jnp.full_like(ring, NOBODY),
    )
    return npcs, traits
