"""What holds in every state of each game, whatever was played. Each gives its claims by name."""

import jax.numpy as jnp

from jaxenv.games.microrts import UnitType
from jaxenv.games.nmmo import Item
from jaxenv.games.nmmo.state.geometry import is_walkable
from jaxenv.games.pistonball.config import HIGHEST, LOWEST, SCREEN_HEIGHT, WALL, screen_width
from jaxenv.games.sc2.config import STATS, Kind


def microrts(game, state):
    present = state.unit_type >= 0
    return {
        "every unit has health": (state.hp > 0) | ~present,
        "only owned units have orders": (state.orders == 0) | (state.owner >= 0),
        "no pile is empty": (state.carried > 0) | (state.unit_type != UnitType.RESOURCE),
        "a worker carries at most one": (state.carried <= 1) | (state.unit_type != UnitType.WORKER),
        "nobody is in debt": state.stock >= 0,
        "ages have been given out": (state.age < state.next_age) | ~present,
    }


def drive(game, state):
    boxes = state.boxes
    return {
        "only created objects are present": state.created | ~state.present,
        "the removed are gone": ~(state.removed & state.present),
        "padding is done": state.done | state.controlled,
        "directions have length 1": (abs(boxes.cos**2 + boxes.sin**2 - 1) < 1e-3) | ~state.present,
        "no car passes the top speed": (abs(state.speed) < 100.1) | ~state.controlled,
        "contacts are counted once a step": state.record.collision_steps + state.record.offroad_steps
        <= state.steps,
    }


def nmmo(game, state):
    players, entities, items = state.players, state.entities, state.items
    within = [(each >= 0) & (each < game.map_size) for each in (entities.row, entities.col)]
    return {
        "the living are not done": players.alive != state.done,
        "everyone is on the map": within[0] & within[1],
        "NPCs stand on open ground": is_walkable(state.tiles[state.npcs.row, state.npcs.col])
        | ~state.npcs.alive,
        "health is within its limits": (players.health >= 0) & (players.health <= game.max_health),
        "food and water are too": jnp.stack(
            [(each >= 0) & (each <= game.max_resource) for each in (players.food, players.water)]
        ),
        "nobody is in debt": entities.gold >= 0,
        "an item has a quantity": (items.quantity > 0) == (items.type != Item.NONE),
        "what is worn is not for sale": ~(items.equipped & (items.price > 0)),
        "the dead hold nothing": players.alive | (items.type == Item.NONE),
    }


def pistonball(game, state):
    ball = state.ball
    return {
        "pistons stay in their range": (state.pistons >= HIGHEST) & (state.pistons <= LOWEST),
        "the ball is between the walls": (ball.x > WALL) & (ball.x < screen_width(game.n_pistons) - WALL),
        "the ball is on the screen": (ball.y > 0) & (ball.y < SCREEN_HEIGHT),
    }


def sc2(game, state):
    units, exists = state.units, state.units.kind != Kind.NONE
    return {
        "health is at most full": (units.health <= jnp.asarray(STATS.health)[units.kind] + 1e-3) | ~exists,
        "units are on the map": ((units.x >= 0) & (units.x <= 64) & (units.y >= 0) & (units.y <= 64))
        | ~exists,
        "only units are selected": exists | ~units.selected,
        "nobody is in debt": state.ledger.minerals >= 0,
        "a backlog fits its ring": (state.movers.waiting >= 0) & (state.movers.waiting <= game.max_orders),
        "the clock follows the steps": state.loop <= state.steps * game.step_mul,
    }
