"""What happens to everyone before any action: ageing, fog, hunger, and harvesting."""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import IMMUNE, NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Cause, Direction, Item, Material, Skill
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.fog import fog_damage
from jaxenv.games.nmmo.rules.inventory import Parcel
from jaxenv.games.nmmo.rules.listed import emptied, for_flagged_players
from jaxenv.games.nmmo.rules.skills import trained, with_skills
from jaxenv.games.nmmo.state import Entities, Items, NMMOState
from jaxenv.games.nmmo.state.geometry import cells_around
from jaxenv.games.nmmo.state.tasks import HARVESTS, Deed
from jaxenv.kit import Dice, on_accelerator, put, reduce_together, repeat_while, take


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
_BUCKETS = 1021  # a prime, so that no row or column of a map shares one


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
    is_mortal = state.players.kind != IMMUNE if game.has_status else True
    if params.fog_onset is not None and not game.immortal:
        state = _suffer_fog(game, state, state.players.alive & is_mortal, params)

    present = state.players.alive  # who starves in this step still harvests in it
    state = state.replace(players=_healed(state.players, present * params.health_increment, params))
    hungers = game.has("resource") and not game.immortal
    needy = present & is_mortal
    if hungers:
        state = _starve_or_recover(state, needy, params)
    on_foot = [Material.FOLIAGE] if hungers else []
    if game.has("profession"):
        on_foot.extend(_ON_FOOT)
    elif game.mark_center or game.seize_targets:
        on_foot.append(Material.HERB)  # a mark is trodden down, although it yields nothing
    if not on_foot:
        return state

    cells = cells_around(game.map_size, state.players.row, state.players.col)
    materials = take(state.tiles.ravel(), cells)
    # Fish are caught from the four tiles beside a player, and all else from its own.
    wanted = jnp.where(
        np.arange(len(Direction))[:, None] == _HERE,
        jnp.any(jnp.stack([materials == each for each in on_foot]), axis=0),
        (materials == Material.FISH) & game.has("profession"),
    )
    wanted &= jnp.where(materials == Material.FOLIAGE, needy, present) if game.has_status else present
    won = _lowest_player_wins(game, cells, wanted)
    depleted = materials - 1
    tiles = put(state.tiles.ravel(), cells, depleted, won, unique=True).reshape(state.tiles.shape)
    state = state.replace(tiles=tiles)
    reaped = jnp.where(won[_HERE], materials[_HERE], 0)
    if game.has("profession"):
        state = _gather(game, state, won[:_HERE].any(axis=0), reaped, dice, params)
    if hungers:
        drinks = needy & (materials[:_HERE] == Material.WATER).any(axis=0)
        state = _eat_and_drink(state, needy, reaped == Material.FOLIAGE, drinks, params)
    return state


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


def _suffer_fog(game: Options, state: NMMOState, exposed: jax.Array, params: NMMOParams) -> NMMOState:
    players = state.players
    damage = exposed * fog_damage(game, params, state.steps, players.row, players.col)
    health = jnp.maximum(players.health - damage, 0)
    dies = players.alive & (health == 0)
    state = state.with_players(health=health, damage=jnp.where(damage > 0, damage, players.damage))
    items = state.items and emptied(state.items, dies)
    cause = jnp.where(dies, Cause.FOG, state.cause)
    return state.replace(items=items, cause=cause).counting(damage_taken=damage)


def _starve_or_recover(state: NMMOState, needy: jax.Array, params: NMMOParams) -> NMMOState:
    def loss(left: jax.Array, rate: Any) -> jax.Array:
        return (needy & (left == 0)) * jnp.where(
            state.resilient, (rate * params.resilience).astype(jnp.int32), rate
        )

    players = state.players
    sated = needy & (jnp.minimum(players.food, players.water) > params.regen_above)
    health = _healed(players, sated * params.regen, params).health
    health -= loss(players.food, params.starvation) + loss(players.water, params.dehydration)
    cause = jnp.where(players.alive & (health <= 0), Cause.HUNGER, state.cause)
    return state.with_players(health=jnp.maximum(health, 0)).replace(cause=cause)


class _Claiming(NamedTuple):
    waiting: jax.Array  # bool[Direction, player]
    won: jax.Array  # likewise


def _lowest_player_wins(game: Options, cells: jax.Array, wanted: jax.Array) -> jax.Array:
    """Which of the `wanted` cells each player gets. All are `[Direction, player]`."""
    if on_accelerator():
        players = jnp.arange(game.players, dtype=jnp.int16)
        rivals = [jnp.where(wanted[each], cells[each], NOBODY) for each in Direction]
        is_earlier = players < players[:, None]
        is_lost = [
            is_earlier & reduce(jnp.logical_or, [own[:, None] == each for each in rivals]) for own in cells
        ]
        # XLA would try Triton on a reduction of one such array, and take minutes to compile that.
        return wanted & ~jnp.stack(reduce_together(is_lost, False, jnp.logical_or))

    # A CPU lets the cells share a few buckets. Each round settles the lowest cell that waits in each.
    bucket, among_bucket = cells % _BUCKETS, cells // _BUCKETS
    claims = among_bucket * game.players + np.arange(game.players, dtype=np.int32)

    def settle(claiming: _Claiming) -> _Claiming:
        unclaimed = jnp.full(_BUCKETS, np.iinfo(np.int32).max).at[
            jnp.where(claiming.waiting, bucket, _BUCKETS)
        ]
        least = take(unclaimed.min(claims, mode="drop", wrap_negative_indices=False), bucket)
        is_settled = least >= among_bucket * game.players
        return _Claiming(
            claiming.waiting & ~is_settled, claiming.won | (claiming.waiting & (least == claims))
        )

    start = _Claiming(waiting=wanted, won=jnp.zeros_like(wanted))
    return repeat_while(lambda claiming: claiming.waiting.any(), settle, start, cells).won


def _eat_and_drink(
    state: NMMOState, present: jax.Array, eats: jax.Array, drinks: jax.Array, params: NMMOParams
) -> NMMOState:
    def restored(left: jax.Array, refills: jax.Array) -> jax.Array:
        left = jnp.maximum(left - present * params.depletion, 0)
        return jnp.minimum(left + refills * params.harvest_restore, params.max_resource)

    food = restored(state.players.food, eats)
    water = restored(state.players.water, drinks)
    return state.with_players(food=food, water=water).counting(eat_food=eats, drink_water=drinks)


class _Finds(NamedTuple):
    """What each player's harvests yield. Each field is `[player]`."""

    catches: jax.Array  # bool; a ration
    skill: jax.Array  # int32; of its harvest on foot
    product: jax.Array  # int32; an Item, or NONE
    weapon: jax.Array  # int32; likewise
    tick: jax.Array  # int32


def _gather(
    game: Options, state: NMMOState, catches: jax.Array, reaped: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    """Give products and experience to those who catch a fish, and to those who have `reaped` a tile."""
    yields = np.zeros((len(Material), 3), np.int32)
    yields[list(_ON_FOOT)] = list(_ON_FOOT.values())
    skill, product, weapon = (take(column, reaped) for column in yields.T)
    drops = params.given.weapon_drops
    if drops is None:
        drops = dice.uniform("weapon", game.players) < params.weapon_drop
    finds = _Finds(catches, skill, product, weapon * (drops & game.has("equipment")), state.steps)
    pocket = partial(_pocket_all, len(params.level_thresholds))
    items, levels = for_flagged_players(catches | (product > 0), pocket, state.inventory, finds)
    products = Item.RATION, product, weapon
    deeds = {
        name: Deed(level > 0, item, level, 1)
        for name, item, level in zip(HARVESTS, products, levels, strict=True)
    }
    harvested: Any = sum(level > 0 for level in levels)
    state = state.replace(items=items).counting(harvest_item=harvested).noting(**deeds)
    if not game.has("progression"):
        return state
    state = with_skills(state, trained(state.players, Skill.FISHING, params.consumable_xp, params), catches)
    amount = jnp.where(inventory.is_ammunition(product), params.ammunition_xp, params.consumable_xp)
    return with_skills(state, trained(state.players, skill, amount, params), product > 0)


def _pocket_all(
    top_level: int, items: Items, _flags: jax.Array, finds: _Finds, _: None
) -> tuple[Items, list[jax.Array]]:
    """The items with each of HARVESTS added, and for each the product's level, or 0 if there is none.

    A product is one level above the tool in hand. It needs a free entry, even to join a stack.
    """
    levels = []
    harvests = (
        (Skill.FISHING, finds.catches * Item.RATION),
        (finds.skill, finds.product),
        (finds.skill, finds.weapon),
    )
    for skill, product in harvests:
        takes = (product > 0) & inventory.has_free_entry(items)
        tool = inventory.equipped_total(items, jnp.where(items.type == Item.SPEAR + skill, items.level, 0))
        parcel = Parcel(product, jnp.minimum(tool + 1, top_level))
        items = inventory.receive(items, parcel, takes, finds.tick).items
        levels.append(takes * parcel.level)
    return items, levels
