"""From heights to materials, and the resources that are scattered over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Material
from jaxenv.games.nmmo.levels.heights import height_field
from jaxenv.games.nmmo.state.geometry import cells_around, rings_from_centre
from jaxenv.kit import Dice, put, repeat_while, take

_MOST_ROUNDS = 64  # a map with too little room gets what has fitted by then
_CLEARING = 2  # tiles round a mark


class Origin(NamedTuple):
    """Where a map's heights come from."""

    noise: int
    """0 is the original's noise, and each other number an independent one."""

    seed: int
    """The place in that noise."""


@dataclass(frozen=True)
class GeneratedMaps:
    """Maps by their ids. Those below `count` are the original's set of that many.

    The original cuts its maps from one noise that repeats, so that its further maps would overlap the first
    ones. Here a higher id has a noise of its own, and blends it as one of the first `count` maps does.
    """

    count: int
    """The size of the original's set, which fixes how each of its maps blends its layers."""

    ids: tuple[int, ...]
    """The maps that are played."""

    @classmethod
    def of(cls, maps: "str | GeneratedMaps") -> "GeneratedMaps":
        """From the checked option, in which a string is "generated:N"."""
        if isinstance(maps, GeneratedMaps):
            return maps
        count = int(maps.partition(":")[2])
        return cls(count, tuple(range(count)))

    def origin(self, game: Options, map_id: int) -> Origin:
        """The noise, and the place in it, from which a map is cut."""
        if map_id >= self.count:
            return Origin(noise=map_id, seed=1)
        seed = map_id + 1
        return Origin(noise=0, seed=-seed if game.flip_seed else seed)

    def bare_terrain(self, game: Options, map_id: int) -> np.ndarray:
        """`int8[row, col]`: a map before its resources and its border."""
        if not game.has("terrain"):
            return np.full((game.map_size,) * 2, Material.GRASS, np.int8)
        blends = np.logspace(np.log10(game.least_blend), 0, self.count)
        blend = blends[map_id] if map_id < self.count else np.random.default_rng([map_id, 1]).choice(blends)
        origin = self.origin(game, map_id)
        heights = height_field(game.map_center, game.map_border, origin.seed, blend, origin.noise)
        tops = game.water_height, game.grass_height, game.foliage_height
        bands = [heights.astype(float) <= top for top in tops]
        materials = [Material.WATER, Material.GRASS, Material.FOLIAGE]
        return np.select(bands, materials, Material.STONE).astype(np.int8)


@jax.named_scope("scatter_resources")
def with_resources(game: Options, tiles: jax.Array, dice: Dice) -> jax.Array:
    """Bare `tiles` with the resources of the systems that are on, at random places."""
    if game.has("profession"):
        clustered = Material.ORE, Material.TREE, Material.CRYSTAL
        tiles = _scatter(game, tiles, dice.fork(0), clustered, game.clusters, margin=2, spreads=True)
        tiles = _scatter(game, tiles, dice.fork(1), [Material.HERB], game.uniforms, margin=1)
        tiles = _scatter(game, tiles, dice.fork(2), [Material.FISH], game.uniforms, margin=2)
    if game.has("terrain") and game.extra_resources:
        extras = Material.WATER, Material.FOLIAGE
        tiles = _scatter(game, tiles, dice.fork(3), extras, (game.map_center // 6) ** 2, margin=1)
    return tiles


def with_border(game: Options, tiles: jax.Array) -> jax.Array:
    """The map with void outside the playable square, grass on its edge, and a walkable ring inside that."""
    inward = game.map_center // 2 - rings_from_centre(game.map_size)
    is_blocked = (inward == 1) & ((tiles == Material.WATER) | (tiles == Material.STONE))
    border = np.where(inward == 0, Material.GRASS, Material.VOID).astype(np.int8)
    return jnp.where(inward <= 0, border, jnp.where(is_blocked, np.int8(Material.FOLIAGE), tiles))


def with_marks(game: Options, tiles: jax.Array) -> jax.Array:
    """The map with a herb in a clearing on each tile that a mini-game is about."""
    for row, col in [game.landmarks["center"]] * game.mark_center + game.seize_places:
        clearing = np.s_[row - _CLEARING : row + _CLEARING + 1, col - _CLEARING : col + _CLEARING + 1]
        tiles = tiles.at[clearing].set(np.int8(Material.GRASS)).at[row, col].set(np.int8(Material.HERB))
    return tiles


class _Scattering(NamedTuple):
    rounds: jax.Array  # int32[]; so far
    placed: jax.Array  # int32[]; the resources or clusters that have found a tile
    tiles: jax.Array  # int8[cell]; the flattened map


def _scatter(
    game: Options,
    tiles: jax.Array,
    dice: Dice,
    materials: Sequence[Material],
    each: int,
    margin: int,
    spreads: bool = False,
) -> jax.Array:
    """Draw places until `each` of every material lie on grass, or fish on a shore.

    Places keep `margin` tiles from the edge, and the earlier draw wins a tile. A material that `spreads` also
    takes the grass beside its place.
    """
    wanted = each * len(materials)
    if not wanted:
        return tiles
    is_fish = Material.FISH in materials
    draws = max(wanted * (8 if is_fish else 3), 64)  # with spares, so that one round mostly does
    low = game.map_border + margin
    span = game.map_center - 2 * margin
    order = jnp.arange(draws, dtype=jnp.int32)
    covered = slice(None) if spreads else slice(Direction.STAY, None)  # of the Directions round a place

    def next_round(so_far: _Scattering) -> _Scattering:
        flat = so_far.tiles
        row, col = (low + dice.fork(so_far.rounds).below(span, axis, draws) for axis in ("row", "col"))
        cells = cells_around(game.map_size, row, col)
        is_grass = take(flat, cells) == Material.GRASS
        suits = is_grass
        if is_fish:
            suits = (take(flat, cells) == Material.WATER) & is_grass[: Direction.STAY].any(axis=0)
        cells = cells[covered]
        suits = suits[covered] & suits[Direction.STAY]

        def first_to(claims: jax.Array) -> jax.Array:
            unclaimed = jnp.full(len(flat), draws, jnp.int32)
            claimed = jnp.where(claims, cells, len(flat))
            first_draw = unclaimed.at[claimed].min(jnp.broadcast_to(order, cells.shape), mode="drop")
            return claims & (take(first_draw, cells) == order)

        lands = first_to(suits)[-1]
        number = so_far.placed + jnp.cumsum(lands, dtype=jnp.int32) - 1
        lands &= number < wanted
        material = jnp.broadcast_to(take(np.array(materials, np.int8), number % len(materials)), cells.shape)
        flat = put(flat, cells, material, first_to(suits & lands) if spreads else lands[None], unique=True)
        return _Scattering(so_far.rounds + 1, so_far.placed + lands.sum(dtype=jnp.int32), flat)

    def goes_on(so_far: _Scattering) -> jax.Array:
        return (so_far.rounds < _MOST_ROUNDS) & (so_far.placed < wanted)

    start = _Scattering(rounds=jnp.int32(0), placed=jnp.int32(0), tiles=tiles.ravel())
    return repeat_while(goes_on, next_round, start, dice, mostly_once=True).tiles.reshape(tiles.shape)
