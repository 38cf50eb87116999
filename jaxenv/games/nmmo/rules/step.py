"""The order of a step."""

import chex
import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.rules import (
    births,
    combat,
    inventory,
    movement,
    npcs,
    respawning,
    trade,
    waves,
    winning,
)
from jaxenv.games.nmmo.rules.actions import Action, resolve
from jaxenv.games.nmmo.rules.listed import emptied
from jaxenv.games.nmmo.rules.regrowth import regrow
from jaxenv.games.nmmo.rules.upkeep import upkeep
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.games.nmmo.state.tasks import DEEDS, Deed
from jaxenv.kit import Dice, materialize, on_accelerator


def play(game: Options, state: NMMOState, action: Action, dice: Dice, params: NMMOParams) -> NMMOState:
    """Play one tick, with an `action` whose leaves are `int32[player]`.

    The result's `view`, `within_reach` and `market` are still the old ones, and on an accelerator its items
    are `narrowed`. It has the step's `deeds` if the game has a use for them.
    """
    chex.assert_shape(jax.tree.leaves(action), (game.players,))
    if on_accelerator():
        state = state.replace(items=state.items and materialize(inventory.narrowed(state.items)))
    if game.has_tasks or game.keep_deeds:
        state = state.replace(deeds=no_deeds(game))
    if game.has_status:
        state, action = respawning.thawed(game, state, action)
    orders = materialize(resolve(game, state, action))
    was_alive = state.entities.alive

    # The NPCs' moves and attacks follow the players', as in `state.entities`.
    direction = orders["Move"]["Direction"]
    attack = orders.get("Attack", {})
    if state.traits is not None:
        intents = npcs.decide(game, state, dice, params)
        direction = jnp.concatenate([direction, intents.direction])
        attack = {
            "Style": jnp.concatenate([attack["Style"], state.traits.style]),
            "Target": jnp.concatenate([attack["Target"], intents.victim]),
        }
        state = state.replace(traits=state.traits._replace(target=intents.target), waves=intents.waves)
        if on_accelerator():
            # Once the NPCs have read the map, the harvest can write into it without a copy.
            tiles, direction = materialize((state.tiles, direction))
            state = state.replace(tiles=tiles)

    state = _settled(state, upkeep(game, state, dice, params))
    if game.has_status:
        state = respawning.with_immunity_ended(state)
    if game.has("item"):
        state = _settled(state, trade.use(state, orders["Use"]["InventoryItem"], params))
    if game.has("exchange"):
        state = trade.buy(game, state, orders["Buy"]["MarketItem"], dice, params)
    if game.has("item") and game.allow_gifts:
        state = trade.give(game, state, orders["Give"]["InventoryItem"], orders["Give"]["Target"], params)
    if game.has("exchange") and game.allow_gifts:
        state = trade.give_gold(
            game, state, orders["GiveGold"]["Price"], orders["GiveGold"]["Target"], params
        )
    if game.has("item"):
        after = trade.destroy(state, orders["Destroy"]["InventoryItem"], params)
        # An accelerator saves a pass over all items by leaving this stage unsettled.
        state = after if on_accelerator() else _settled(state, after)
    if game.has("combat"):
        state = _settled(state, combat.attack(game, state, attack["Style"], attack["Target"], dice, params))
    state = movement.move(game, state, direction, was_alive)
    if game.has("exchange"):
        state = trade.sell(state, orders["Sell"]["InventoryItem"], orders["Sell"]["Price"], params)
    if game.has("communication"):
        token = orders["Comm"]["Token"]
        state = state.with_players(
            message=jnp.where(state.players.alive & (token > 0), token, state.players.message)
        )

    state = state.replace(
        items=state.items and emptied(state.items, was_alive[: game.players] & ~state.players.alive),
        tiles=regrow(game, state.tiles, dice, params),
        steps=state.steps + 1,
    )
    if game.seize_targets:
        state = winning.seize(game, state)
    if game.npc_waves != "none":
        return waves.next_wave(game, state, dice, params)
    return births.refill(game, state, dice, params) if game.has("npc") else state


def no_deeds(game: Options) -> dict[str, Deed]:
    """The deeds of a step in which nothing has happened yet."""
    looted = Deed.blank(game.inventory_size, game.players)
    return dict.fromkeys(DEEDS, Deed.blank(game.players)) | {"loot": looted}


def _settled(before: NMMOState, after: NMMOState) -> NMMOState:
    """`after`, with the arrays that a stage changed computed once, in the types that they had."""
    old = jax.tree.leaves(before)
    new, structure = jax.tree.flatten(after)
    changed = {
        index: leaf.astype(old[index].dtype) for index, leaf in enumerate(new) if leaf is not old[index]
    }
    changed = materialize(changed)
    return jax.tree.unflatten(structure, [changed.get(index, leaf) for index, leaf in enumerate(new)])
