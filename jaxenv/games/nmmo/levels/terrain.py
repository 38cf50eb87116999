"""From heights to materials, and the resources that are scattered over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config import Direction, Material
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.levels.heights import height_field
from jaxenv.games.nmmo.state.geometry import cells_around, rings_from_centre
from jaxenv.kit import Dice, put, repeat_while, take

_MOST_ROUNDS = 64  # a map with too little room gets what has fitted by then


class Origin(NamedTuple):
    """Where a map's heights come from."""

    noise: int  # 0 is the original's, and each other number an independent one
    seed: int  # the place in that noise


@dataclass(frozen=True)
class GeneratedMaps:
    """Maps by their ids. Those below `count` are the original's set of that many.

    The original cuts its maps from one noise that repeats, so that its further maps would overlap the first
    ones. Here a higher id has a noise of its own, and blends it as one of the first `count` maps does.
    """

    count: int
    ids: tuple[int, ...]

    @classmethod
    def of(cls, maps: "str | GeneratedMaps") -> "GeneratedMaps":
        """From the checked option, in which a string is "generated:N"."""
        if isinstance(maps, GeneratedMaps):
            return maps
        count = int(maps.partition(":")[2])
        return cls(count, tuple(range(count)))

    def origin(self, game: Options, map_id: int) -> Origin:
        if map_id >= self.count:
            return Origin(noise=map_id, seed=1)
        return Origin(noise=0, seed=(map_id + 1) * (-1) ** game.flip_seed)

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


def with_resources(game: Options, tiles: jax.Array, dice: Dice) -> jax.Array:
    if game.has("profession"):
        clustered = Material.ORE, Material.TREE, Material.CRYSTAL
        tiles = _scatter(game, tiles, dice.fork(0), clustered, game.clusters, margin=2, spreads=True)
        tiles = _scatter(game, tiles, dice.fork(1), [Material.HERB], game.uniforms, margin=1)
        tiles = _scatter(game, tiles, dice.fork(2), [Material.FISH], game.uniforms, margin=2)
    if game.has("terrain") and game.extra_resources:
        extras = Material.WATER, Material.FOLIAGE
        tiles = _scatter(game, tiles, dice.fork(3), extras, (game.map_center // 6) ** 2, margin=1)
    return tiles


def with_border(game: Options, tiles: Any) -> jax.Array:
    inward = game.map_center // 2 - rings_from_centre(game.map_size)
    is_blocked = (inward == 1) & ((tiles == Material.WATER) | (tiles == Material.STONE))
    border = np.where(inward == 0, Material.GRASS, Material.VOID).astype(np.int8)
    return jnp.where(inward <= 0, border, jnp.where(is_blocked, np.int8(Material.FOLIAGE), tiles))


def _scatter(
    game: Options,
    tiles: jax.Array,
    dice: Dice,
    materials: Sequence[Material],
    each: int,
    margin: int,
    spreads: bool = False,
) -> jax.Array:
    """Draws until `each` of every material lie on grass, or fish on a shore. The earlier draw wins a tile."""
    wanted, is_fish = each * len(materials), Material.FISH in materials
    if not wanted:
        return tiles
    draws, low, span = (
        max(wanted * (8 if is_fish else 3), 64),
        game.map_border + margin,
        game.map_center - 2 * margin,
    )
    order, taken = jnp.arange(draws, dtype=jnp.int32), slice(None) if spreads else slice(Direction.STAY, None)

    def next_round(carry: Any) -> Any:
        rounds, placed, flat = carry
        row, col = (low + dice.fork(rounds).below(span, axis, draws) for axis in ("row", "col"))
        cells = cells_around(game.map_size, row, col)
        is_grass = take(flat, cells) == Material.GRASS
        suits = is_grass
        if is_fish:
            suits = (take(flat, cells) == Material.WATER) & is_grass[: Direction.STAY].any(axis=0)
        cells, suits = cells[taken], suits[taken] & suits[Direction.STAY]

        def first_to(claims: jax.Array) -> jax.Array:
            firsts = jnp.full(len(flat), draws, jnp.int32).at[jnp.where(claims, cells, len(flat))]
            return claims & (
                take(firsts.min(jnp.broadcast_to(order, cells.shape), mode="drop"), cells) == order
            )

        lands = first_to(suits)[-1]
        number = placed + jnp.cumsum(lands, dtype=jnp.int32) - 1
        lands &= number < wanted
        material = jnp.broadcast_to(take(np.array(materials, np.int8), number % len(materials)), cells.shape)
        flat = put(flat, cells, material, first_to(suits & lands) if spreads else lands[None], unique=True)
        return rounds + 1, placed + lands.sum(dtype=jnp.int32), flat

    def goes_on(carry: Any) -> jax.Array:
        return (carry[0] < _MOST_ROUNDS) & (carry[1] < wanted)

    start = jnp.int32(0), jnp.int32(0), tiles.ravel()
    return repeat_while(goes_on, next_round, start, dice, mostly_once=True)[2].reshape(tiles.shape)
