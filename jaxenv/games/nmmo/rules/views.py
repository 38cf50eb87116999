"""Which entity and which listing each row of the observation stands for.

Who sees whom is kept as bit sets. On a CPU they are a product of one set for each row of the map and one for
each column, so that the work for a player hardly grows with their number. An accelerator compares all pairs.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.state import Entities, NMMOState
from jaxenv.games.nmmo.state.geometry import distance, take_in_worlds
from jaxenv.kit import (
    CellList,
    across_slots,
    any_slot,
    materialize,
    nth_set_bit,
    on_accelerator,
    reduce_together,
    repeat_while,
    take,
    update_slots,
)

T = TypeVar("T")

_FEW_LISTINGS = 48
_WORD = 32  # bits, each of which stands for an entity
_ROWS_AT_ONCE = 4
_CPU_CHUNK = 128  # players


@jax.named_scope("views")
def with_views(game: Options, state: NMMOState, sees: jax.Array) -> tuple[NMMOState, dict[str, jax.Array]]:
    """The state with its `view`, `within_reach` and `market`, and how much did not fit in their rows.

    `sees` is `bool[player]`. The other players' views are blank.
    """
    state, others = with_entities_in_sight(game, state, sees)
    overflow = {"entities_left_out": jnp.maximum(others + 1 - game.entity_rows, 0)}
    if game.has("exchange"):
        listings = CellList.of(state.inventory.price.ravel() > 0)

        def first_rows(count: int) -> jax.Array:
            _, item, exists = listings.chunk(jnp.int32(0), count)
            return jnp.pad(
                jnp.where(exists, item, NOBODY), (0, game.market_rows - count), constant_values=NOBODY
            )

        state = state.replace(market=for_market_rows(game, listings.length, first_rows))
        overflow["listings_left_out"] = jnp.maximum(listings.length - game.market_rows, 0)
    return state, overflow


def for_market_rows(game: Options, listings: jax.Array, first_rows: Callable[[int], T]) -> T:
    """`first_rows(count)`, for a count that holds so many `listings`. A CPU gains by keeping it small."""
    if on_accelerator() or game.market_rows <= _FEW_LISTINGS:
        return first_rows(game.market_rows)
    short, whole = (partial(first_rows, count) for count in (_FEW_LISTINGS, game.market_rows))
    return lax.cond(any_slot(listings > _FEW_LISTINGS), whole, short)


def with_entities_in_sight(game: Options, state: NMMOState, sees: jax.Array) -> tuple[NMMOState, jax.Array]:
    """The state with its `view` and `within_reach`, and how many others each player sees."""
    if on_accelerator():
        near, in_sight = materialize(_seen_by_pairs(game, state.entities, sees))
        within_reach, others = (
            lax.population_count(bits).sum(axis=0, dtype=jnp.int32) for bits in (near, in_sight)
        )
        view = _listed_at_once(game, near, in_sight, sees)
        return state.replace(view=view, within_reach=within_reach), others
    entities = state.entities
    bands = _bands(game, entities, entities.row), _bands(game, entities, entities.col)
    lookouts = _Lookouts(sees, (state.players.row, state.players.col), bands)
    sight = across_slots(partial(_for_those_who_see, game), lookouts, None)
    return state.replace(view=sight.view, within_reach=sight.within_reach), sight.others


class _Lookouts(NamedTuple):
    """What a CPU finds the views from. It gives each leaf a world axis in front."""

    sees: jax.Array  # bool[player]
    places: tuple[jax.Array, jax.Array]  # int32[player]; rows and columns
    bands: tuple[list[jax.Array], list[jax.Array]]  # the `_bands` of the rows, and those of the columns


class _Sight(NamedTuple):
    view: jax.Array  # int16[player, row]
    within_reach: jax.Array  # int32[player]
    others: jax.Array  # int32[player]


def _bands(game: Options, entities: Entities, coordinate: jax.Array) -> list[jax.Array]:
    """For the reach and the sight, `uint32[line, word]`: the entities within it of the line `i + radius`."""
    index = np.arange(len(entities.id), dtype=np.int32)
    bit = np.uint32(1) << (index % _WORD).astype(np.uint32)
    band = jnp.zeros((game.map_size, index[-1] // _WORD + 1), jnp.uint32)
    band = band.at[coordinate, index // _WORD].add(jnp.where(entities.alive, bit, 0))
    # Each pass doubles the lines that a band joins, until index i holds those from i to i + 2 * radius.
    result = []
    span = 1
    for radius in (game.reach, game.vision):
        while span < 2 * radius + 1:
            shift = min(span, 2 * radius + 1 - span)
            band = band[:-shift] | band[shift:]
            span += shift
        band = materialize(band)
        result.append(band)
    return result


def _for_those_who_see(game: Options, of_worlds: _Lookouts, _: None) -> _Sight:
    """The views of a batch of worlds. Only the players who see are worked on, a chunk at a time."""
    sees, places, bands = of_worlds

    def look(_blank: _Sight, chosen: jax.Array) -> _Sight:
        world, player = jnp.divmod(chosen, game.players)

        def within(radius: int, which: int) -> jax.Array:
            """`uint32[word, observer]`."""
            by_row, by_col = (
                take_in_worlds(band[which], world, take(place.ravel(), chosen) - radius)
                for place, band in zip(places, bands, strict=True)
            )
            return materialize(by_row & by_col).T

        near, in_sight = within(game.reach, 0), within(game.vision, 1)
        own_bit = np.uint32(1) << (player % _WORD).astype(jnp.uint32)
        itself = jnp.where(np.arange(len(near))[:, None] == player // _WORD, own_bit, 0)
        bits = materialize(jnp.concatenate([near & ~itself, in_sight & ~near]))
        ends = materialize(lax.associative_scan(jnp.add, lax.population_count(bits).astype(jnp.int32)))
        return _Sight(_listed_as_needed(game, bits, ends, player), ends[len(near) - 1], ends[-1])

    zeros = jnp.zeros(sees.size, jnp.int32)
    blank = _Sight(jnp.full((sees.size, game.entity_rows), NOBODY, jnp.int16), zeros, zeros)
    sight = update_slots(sees.ravel(), look, blank, _CPU_CHUNK)
    return jax.tree.map(lambda leaf: leaf.reshape(*sees.shape, *leaf.shape[1:]), sight)


def _seen_by_pairs(game: Options, entities: Entities, sees: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`uint32[word, player]`: the others within reach, and all the others in sight.

    It is one kernel, which reduces two arrays of `[word, player, bit]`. XLA would try Triton on a single one.
    """

    def of_seen(values: jax.Array | np.ndarray) -> jax.Array:
        return jnp.pad(values, (0, -len(values) % _WORD)).reshape(-1, 1, _WORD)

    def of_observer(values: jax.Array | np.ndarray) -> jax.Array | np.ndarray:
        return values[: game.players, None]

    index = np.arange(len(entities.id), dtype=np.int32)
    row, col, alive, sees = materialize((entities.row, entities.col, entities.alive, sees))
    apart = distance(of_observer(row), of_observer(col), of_seen(row), of_seen(col))
    counts = of_observer(sees) & of_seen(alive) & (of_observer(index) != of_seen(index))
    bit = 1 << np.arange(_WORD, dtype=np.uint32)
    within = [jnp.where(counts & (apart <= radius), bit, 0) for radius in (game.reach, game.vision)]
    near, in_sight = reduce_together(within, 0, lax.bitwise_or)
    return near, in_sight


def _word_with(ends: jax.Array, rank: jax.Array) -> tuple[jax.Array, jax.Array]:
    """By bisection, the word with each player's bit of that `rank`, and how many bits earlier words hold."""
    words, players = ends.shape
    word, skipped = jnp.zeros((2, *rank.shape), jnp.int32)
    for power in reversed(range((words - 1).bit_length())):
        further = jnp.minimum(word + 2**power, words - 1)
        before = take(ends.ravel(), (further - 1) * players + np.arange(players, dtype=np.int32))
        word, skipped = materialize(
            (jnp.where(before <= rank, further, word), jnp.where(before <= rank, before, skipped))
        )
    return word, skipped


class _Listing(NamedTuple):
    rows_done: jax.Array  # int32[]
    view: jax.Array  # int16[player, row]


def _listed_as_needed(game: Options, bits: jax.Array, ends: jax.Array, players: jax.Array) -> jax.Array:
    """`int16[observer, row]`: each of the `players`, and then its set bits in order, which `ends` counts."""
    half, count = len(bits) // 2, len(players)
    others = ends[-1]
    at_once = min(_ROWS_AT_ONCE, game.entity_rows)

    def next_rows(so_far: _Listing) -> _Listing:
        first = jnp.minimum(so_far.rows_done, game.entity_rows - at_once)
        rank = first - 1 + np.arange(at_once, dtype=np.int32)[:, None]  # -1 for the player's own row
        word, skipped = _word_with(ends, jnp.broadcast_to(rank, (at_once, count)))
        bit = nth_set_bit(take(bits.ravel(), word * count + np.arange(count, dtype=np.int32)), rank - skipped)
        entity = jnp.where(rank < others, jnp.where(word < half, word, word - half) * _WORD + bit, NOBODY)
        entity = jnp.where(rank < 0, players, entity)
        view = lax.dynamic_update_slice_in_dim(so_far.view, entity.T.astype(jnp.int16), first, 1)
        return _Listing(first + at_once, view)

    start = _Listing(jnp.int32(0), jnp.full((count, game.entity_rows), NOBODY, jnp.int16))
    if at_once == game.entity_rows:
        return next_rows(start).view
    needed = jnp.minimum(others.max() + 1, game.entity_rows)
    return repeat_while(lambda so_far: so_far.rows_done < needed, next_rows, start, bits).view


def _listed_at_once(game: Options, near: jax.Array, in_sight: jax.Array, sees: jax.Array) -> jax.Array:
    """The same in one kernel. It tries every word, since a bisection would store each of its steps."""
    rank: Any = np.arange(game.entity_rows, dtype=np.int32) - 1
    near, in_sight = near[..., None], in_sight[..., None]
    word = near[0]
    counted = skipped = first_entity = jnp.zeros((game.players, game.entity_rows), jnp.int32)
    for group in (near, in_sight & ~near):
        for index in range(len(group)):
            is_reached = counted <= rank
            word = jnp.where(is_reached, group[index], word)
            skipped = jnp.where(is_reached, counted, skipped)
            first_entity = jnp.where(is_reached, index * _WORD, first_entity)
            counted += lax.population_count(group[index]).astype(jnp.int32)
    entity = jnp.where(rank < counted, first_entity + nth_set_bit(word, rank - skipped), NOBODY)
    itself = jnp.where(sees, np.arange(game.players, dtype=np.int32), NOBODY)
    return jnp.where(rank < 0, itself[:, None], entity).astype(jnp.int16)
