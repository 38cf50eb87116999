"""The order of a step."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.games.nmmo.config.options import NMMOParams, Options
from jaxenv.games.nmmo.rules import combat, inventory, movement, npcs, trade
from jaxenv.games.nmmo.rules.actions import resolve
from jaxenv.games.nmmo.rules.upkeep import regrow, upkeep
from jaxenv.games.nmmo.state import NMMOState
from jaxenv.kit import Dice, materialize, on_accelerator


def play(game: Options, state: NMMOState, action: Any, dice: Dice, params: NMMOParams) -> NMMOState:
    """The next tick, but for its views, and with its items `narrowed`."""
    state = state.replace(items=state.items and materialize(inventory.narrowed(state.items)))
    orders, was_alive = materialize(resolve(game, state, action)), state.entities.alive
    direction, attack = orders["Move"]["Direction"], orders.get("Attack", {})
    if state.traits is not None:
        intents = npcs.decide(game, state, dice, params)
        direction = jnp.concatenate([direction, intents.direction])
        attack = {
            "Style": jnp.concatenate([attack["Style"], state.traits.style]),
            "Target": jnp.concatenate([attack["Target"], intents.target]),
        }
        state = state.replace(traits=state.traits._replace(target=intents.target))
        if on_accelerator():
            # Once the NPCs have read the map, the harvest can write into it without a copy.
            tiles, direction = materialize((state.tiles, direction))
            state = state.replace(tiles=tiles)

    state = _settled(state, upkeep(game, state, dice, params))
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
        state = after if on_accelerator() else _settled(state, after)  # it saves a pass over all items there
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
        items=state.items and inventory.without(state.items, ~state.players.alive),
        tiles=regrow(game, state.tiles, dice, params),
        steps=state.steps + 1,
    )
    return npcs.refill(game, state, dice, params) if game.has("npc") else state


def _settled(before: NMMOState, after: NMMOState) -> NMMOState:
    """`after`, with the arrays that a stage changed computed once, in the types that they had."""
    old, (new, structure) = jax.tree.leaves(before), jax.tree.flatten(after)
    changed = {
        index: leaf.astype(old[index].dtype) for index, leaf in enumerate(new) if leaf is not old[index]
    }
    changed = materialize(changed)
    return jax.tree.unflatten(structure, [changed.get(index, leaf) for index, leaf in enumerate(new)])
