"""What NPCs decide, and where new ones appear."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.chance import Births
from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Item, Kind, Style
from jaxenv.games.nmmo.rules.pursuit import first_steps
from jaxenv.games.nmmo.rules.skills import SKILLS, level_at
from jaxenv.games.nmmo.state import Entities, NMMOState, Traits
from jaxenv.games.nmmo.state.geometry import distance, is_walkable, materials_around
from jaxenv.kit import CellList, Dice, across_slots, take, update_cheaply

_CPU_CHUNK = 64
_WANDER_CYCLE = np.array([Direction.NORTH, Direction.SOUTH, Direction.WEST, Direction.EAST], np.int32)


class Intents(NamedTuple):
    """What the NPCs do in this step."""

    target: jax.Array
    """`int32[npc]`. The index of the player that it attacks, or NOBODY."""

    direction: jax.Array
    """`int32[npc]`. The Direction of its move."""


class _Hunt(NamedTuple):
    """What the search for prey reads. Each field has a world axis in front when it does so."""

    hunts: jax.Array  # bool[npc]
    alive: jax.Array  # bool[player]
    npc_places: tuple[jax.Array, jax.Array]  # int32[npc]; rows and columns
    player_places: tuple[jax.Array, jax.Array]  # int32[player]


@jax.named_scope("npc_decisions")
def decide(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> Intents:
    """An NPC keeps a target that it sees, or turns on its attacker. A hostile one otherwise looks for prey.

    Those with a target walk towards it. The others, and all passive NPCs, wander.
    """
    npcs, players = state.npcs, state.players
    assert npcs is not None
    assert state.traits is not None

    def place_of(player: jax.Array) -> jax.Array:
        return jnp.stack([take(players.row, player), take(players.col, player)])

    target = state.traits.target
    in_sight = take(players.alive, target) & (distance(npcs.row, npcs.col, *place_of(target)) <= game.vision)
    # An attacker is taken unseen, so an NPC may take one step towards a player who has died.
    keeps_target = (target != NOBODY) & in_sight & (not game.immortal)
    target = jnp.where(keeps_target, target, npcs.attacker_id - 1)  # the id 0 gives NOBODY
    hunts = npcs.alive & (npcs.kind == Kind.HOSTILE) & (target == NOBODY)
    hunt = _Hunt(hunts, players.alive, (npcs.row, npcs.col), (players.row, players.col))
    prey = across_slots(partial(_nearest_in_sight, game.vision), hunt, None)
    target = jnp.where(hunts, prey, target)
    target = jnp.where(npcs.alive & (npcs.kind != Kind.PASSIVE), target, NOBODY)

    wander = params.given.wander
    if wander is None:
        wander = _wander(is_walkable(materials_around(state.tiles, npcs.row, npcs.col)), dice)
    pursuit = first_steps(state.tiles, target != NOBODY, jnp.stack([npcs.row, npcs.col]), place_of(target))
    return Intents(target, jnp.where(target != NOBODY, pursuit, wander))


def _nearest_in_sight(vision: int, of_worlds: _Hunt, _: None) -> jax.Array:
    """`int32[world, npc]`: the lowest of the nearest players, or NOBODY. Only the few NPCs that hunt look."""
    hunts, alive, npc_places, player_places = of_worlds
    count = alive.shape[1]

    def look(_old: jax.Array, chosen: jax.Array) -> jax.Array:
        world = chosen // hunts.shape[1]
        own = (take(each.ravel(), chosen)[:, None] for each in npc_places)
        apart = distance(*own, *(each[world] for each in player_places))
        # One number orders by distance and then by index, so that one minimum finds both.
        ranks = jnp.where(alive[world], apart, vision + 1) * count + np.arange(count, dtype=np.int32)
        nearest, player = jnp.divmod(ranks.min(axis=1), count)
        return jnp.where(nearest <= vision, player, NOBODY)

    nobody = jnp.full(hunts.size, NOBODY, jnp.int32)
    return update_cheaply(hunts.ravel(), look, nobody, _CPU_CHUNK).reshape(hunts.shape)


def _wander(walkable: jax.Array, dice: Dice) -> jax.Array:
    """The first open direction from a random point of the cycle."""
    start = dice.below(4, "wander", walkable.shape[1])
    wait = _modulo_4(np.arange(4, dtype=np.int32)[:, None] - start)
    # One number orders by the wait and holds the direction, so that one minimum finds it.
    ranks = jnp.where(walkable[_WANDER_CYCLE], wait, 4) * 4 + _WANDER_CYCLE[:, None]
    return _modulo_4(ranks.min(axis=0))


def _modulo_4(value: jax.Array | np.ndarray) -> jax.Array:
    """The low two bits, which need none of the corrections that `%` makes for a negative value."""
    return jnp.bitwise_and(value, 3)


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
    free = ~state.npcs.alive
    traits = state.traits
    queue = CellList.of(free & (traits.ring > 0))
    _, forebear, is_successor = queue.chunk(jnp.int32(0), game.npc_attempts)
    births = params.given.births
    if births is None:
        births = _draw_births(game, state.tiles, is_successor * take(traits.ring, forebear), dice, params)
    last_tried = jnp.where(is_successor, forebear, NOBODY).max()
    traits = traits._replace(ring=jnp.where(free & (np.arange(game.npcs) <= last_tried), 0, traits.ring))

    # An index whose successor must wait for a later step stays unused: every attempt is then a successor's.
    free &= traits.ring == 0
    rank = jnp.cumsum(free, dtype=jnp.int32) - 1
    births_so_far = jnp.cumsum(births.born, dtype=jnp.int32)
    attempt = (births_so_far[:, None] <= rank).sum(axis=0, dtype=jnp.int32)
    filled = free & (rank < births_so_far[-1])
    new = _newborn(
        game, Births(*(take(each, attempt) for each in births)), -1 - state.npcs_born - rank, params
    )
    npcs, traits = jax.tree.map(lambda new, old: jnp.where(filled, new, old), new, (state.npcs, traits))
    return state.replace(npcs=npcs, traits=traits, npcs_born=state.npcs_born + filled.sum(dtype=jnp.int32))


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


def _newborn(game: Options, births: Births, ids: jax.Array, params: NMMOParams) -> tuple[Entities, Traits]:
    ring = _ring_of(game, births.row, births.col)
    kind, level = _kind_and_level(game, ring)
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
