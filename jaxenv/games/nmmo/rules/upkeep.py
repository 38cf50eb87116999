"""What happens to everyone before any action: ageing, fog, hunger, and harvesting."""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Cause, Direction, Item, Material, Skill
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.fog import fog_damage
from jaxenv.games.nmmo.rules.inventory import Parcel
from jaxenv.games.nmmo.rules.skills import trained, with_skills
from jaxenv.games.nmmo.state import Entities, NMMOState
from jaxenv.games.nmmo.state.geometry import Ints, cells_around
from jaxenv.kit import Dice, on_accelerator, put, take


class _Harvest(NamedTuple):
    skill: Skill
    product: Item
    weapon: Item  # that may come with it


_ON_FOOT = {  # what a player harvests by standing on it
    Material.HERB: _Harvest(Skill.HERBALISM, Item.POTION, Item.NONE),
    Material.ORE: _Harvest(Skill.PROSPECTING, Item.WHETSTONE, Item.WAND),
    Material.TREE: _Harvest(Skill.CARVING, Item.ARROW, Item.SPEAR),
    Material.CRYSTAL: _Harvest(Skill.ALCHEMY, Item.RUNES, Item.BOW),
}
_HERE = Direction.STAY


@jax.named_scope("upkeep")
def upkeep(game: Options, state: NMMOState, dice: Dice, params: NMMOParams) -> NMMOState:
    """Age and heal everyone, and let the players suffer the fog and hunger, and then harvest and drink."""
    worn = state.players.item_level
    if game.has("equipment"):
        worn = inventory.equipped_total(state.inventory, state.inventory.level)
    state = state.replace(players=_aged(state.players, worn))
    if state.npcs and state.traits:
        npcs = _aged(state.npcs, jnp.maximum(state.traits.item_level, 0))
        state = state.replace(npcs=_healed(npcs, npcs.alive, params))
    if params.fog_onset is not None and not game.immortal:
        state = _suffer_fog(game, state, params)

    present = state.players.alive  # who starves in this step still harvests in it
    state = state.replace(players=_healed(state.players, present * params.health_increment, params))
    hungers = game.has("resource") and not game.immortal
    if hungers:
        state = _starve_or_recover(state, params)
    if not (hungers or game.has("profession")):
        return state

    cells = cells_around(game.map_size, state.players.row, state.players.col)
    materials = take(state.tiles.ravel(), cells)
    on_foot = [Material.FOLIAGE] if hungers else []
    if game.has("profession"):
        on_foot.extend(_ON_FOOT)
    # Fish are caught from the four tiles beside a player, and all else from its own.
    wanted = jnp.where(
        np.arange(len(Direction))[:, None] == _HERE,
        jnp.any(jnp.stack([materials == each for each in on_foot]), axis=0),
        (materials == Material.FISH) & game.has("profession"),
    )
    won = _lowest_player_wins(game, cells, wanted & present)
    depleted = materials - 1
    tiles = put(state.tiles.ravel(), cells, depleted, won, unique=True).reshape(state.tiles.shape)
    state = state.replace(tiles=tiles)
    reaped = jnp.where(won[_HERE], materials[_HERE], 0)
    if game.has("profession"):
        state = _gather(game, state, Skill.FISHING, Item.RATION, won[:_HERE].any(axis=0), params)
        state = _gather_on_foot(game, state, reaped, dice, params)
    if hungers:
        drinks = present & (materials[:_HERE] == Material.WATER).any(axis=0)
        state = _eat_and_drink(state, present, reaped == Material.FOLIAGE, drinks, params)
    return state


@jax.named_scope("regrow")
def regrow(game: Options, tiles: jax.Array, dice: Dice, params: NMMOParams) -> jax.Array:
    """The tiles after each harvested one has had its chance to grow back, to the next higher Material."""
    rates = {Material.SCRUB: params.foliage_regrowth} if game.has("resource") else {}
    if game.has("profession"):
        rates |= {
            Material.SLAG: params.ore_regrowth,
            Material.STUMP: params.tree_regrowth,
            Material.FRAGMENT: params.crystal_regrowth,
            Material.WEEDS: params.herb_regrowth,
            Material.OCEAN: params.fish_regrowth,
        }
    given = params.given.regrows
    chance = jnp.zeros(tiles.shape, jnp.float32)
    for material, rate in rates.items():
        chance = jnp.where(tiles == material, rate if given is None else given, chance)
    return tiles + (dice.uniform("regrowth", *tiles.shape) < chance) if rates else tiles


def _aged(entities: Entities, item_level: jax.Array) -> Entities:
    alive = entities.alive
    return entities._replace(
        attacker_id=jnp.where(alive & (entities.damage == 0), 0, entities.attacker_id),
        item_level=jnp.where(alive, item_level, entities.item_level),
        damage=jnp.where(alive, 0, entities.damage),
        time_alive=entities.time_alive + alive,
    )


def _healed(entities: Entities, amount: jax.Array, params: NMMOParams) -> Entities:
    return entities._replace(health=jnp.minimum(entities.health + amount, params.max_health))


def _suffer_fog(game: Options, state: NMMOState, params: NMMOParams) -> NMMOState:
    players = state.players
    damage = players.alive * fog_damage(game, params, state.steps, players.row, players.col)
    health = jnp.maximum(players.health - damage, 0)
    dies = players.alive & (health == 0)
    state = state.with_players(health=health, damage=jnp.where(damage > 0, damage, players.damage))
    items = state.items and inventory.without(state.items, dies)
    cause = jnp.where(dies, Cause.FOG, state.cause)
    return state.replace(items=items, cause=cause).counting(damage_taken=damage)


def _starve_or_recover(state: NMMOState, params: NMMOParams) -> NMMOState:
    def loss(left: jax.Array, rate: Any) -> jax.Array:
        return (left == 0) * jnp.where(state.resilient, (rate * params.resilience).astype(jnp.int32), rate)

    players = state.players
    sated = players.alive & (jnp.minimum(players.food, players.water) > params.regen_above)
    health = _healed(players, sated * params.regen, params).health
    health -= loss(players.food, params.starvation) + loss(players.water, params.dehydration)
    cause = jnp.where(players.alive & (health <= 0), Cause.HUNGER, state.cause)
    return state.with_players(health=jnp.maximum(health, 0)).replace(cause=cause)


def _lowest_player_wins(game: Options, cells: jax.Array, wanted: jax.Array) -> jax.Array:
    """Which of the `wanted` cells each player gets. All are `[Direction, player]`."""
    players = jnp.arange(game.players, dtype=jnp.int16)
    if on_accelerator():
        # Comparing all pairs is quicker there than filling a map with claims.
        rivals = [jnp.where(wanted[each], cells[each], NOBODY) for each in Direction]
        is_shared = reduce(jnp.logical_or, [cells[..., None] == each for each in rivals])
        return wanted & ~(is_shared & (players < players[:, None])).any(axis=-1)
    num_cells = game.map_size**2
    claims = jnp.full(num_cells, game.players, jnp.int16).at[jnp.where(wanted, cells, num_cells)]
    return wanted & (take(claims.min(jnp.broadcast_to(players, cells.shape), mode="drop"), cells) == players)


def _eat_and_drink(
    state: NMMOState, present: jax.Array, eats: jax.Array, drinks: jax.Array, params: NMMOParams
) -> NMMOState:
    def restored(left: jax.Array, refills: jax.Array) -> jax.Array:
        left = jnp.maximum(left - present * params.depletion, 0)
        return jnp.minimum(left + refills * params.harvest_restore, params.max_resource)

    food = restored(state.players.food, eats)
    water = restored(state.players.water, drinks)
    return state.with_players(food=food, water=water).counting(eat_food=eats, drink_water=drinks)


def _gather_on_foot(
    game: Options, state: NMMOState, reaped: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    yields = np.zeros((len(Material), 3), np.int32)
    yields[list(_ON_FOOT)] = list(_ON_FOOT.values())
    skill, product, weapon = (take(column, reaped) for column in yields.T)
    state = _gather(game, state, skill, product, product > 0, params)
    if not game.has("equipment"):
        return state
    drops = params.given.weapon_drops
    if drops is None:
        drops = dice.uniform("weapon", game.players) < params.weapon_drop
    return _pocket(state, skill, weapon, drops & (weapon > 0), params)


def _gather(
    game: Options, state: NMMOState, skill: Ints, product: Ints, where: jax.Array, params: NMMOParams
) -> NMMOState:
    """Give the players that `where` marks the product of a harvest, and its experience."""
    state = _pocket(state, skill, product, where, params)
    if not game.has("progression"):
        return state
    amount = jnp.where(inventory.is_ammunition(product), params.ammunition_xp, params.consumable_xp)
    return with_skills(state, trained(state.players, skill, amount, params), where)


def _pocket(state: NMMOState, skill: Ints, product: Ints, where: jax.Array, params: NMMOParams) -> NMMOState:
    """Add a product, one level above the tool in hand. It needs a free entry, even to join a stack."""
    items = state.inventory
    where = where & inventory.has_free_entry(items)
    tool = inventory.equipped_total(items, jnp.where(items.type == Item.SPEAR + skill, items.level, 0))
    parcel = Parcel(jnp.asarray(product, jnp.int32), jnp.minimum(tool + 1, len(params.level_thresholds)))
    items = inventory.receive(items, parcel, where, state.steps).items
    return state.replace(items=items).counting(harvest_item=where)
