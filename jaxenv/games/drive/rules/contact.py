"""The contact phase: collisions, going off-road, and what follows from them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.drive.config import NOWHERE, Contact, ContactBehavior, Rules
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.rules.road_contact import on_the_road
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import materialize, reduce_together, repeat_while, trees

_FARTHEST_COLLISION = 15.0  # between centres


def resolve_contacts(
    state: DriveState,
    pool: RoadPool,
    on_collision: ContactBehavior,
    on_offroad: ContactBehavior,
    rules: Rules,
) -> DriveState:
    players = len(state.stopped)
    overlaps = _overlaps(state)
    removed = jnp.zeros_like(state.removed)
    tested = state.driving
    if on_collision == "remove" and rules == "original":
        collided, removed = _removed_in_slot_order(overlaps)
        tested &= collided | ~removed[:players]
    else:
        (collided,) = reduce_together([overlaps], False, lax.bitwise_or)
        if on_collision == "remove":
            removed = overlaps.any(axis=0) | state.widened(collided)
    offroad, aligned = on_the_road(pool, state.level, state.cars, tested)
    offroad &= ~collided
    if on_offroad == "remove":
        removed |= state.widened(offroad)
    contact = jnp.where(collided, Contact.COLLISION, jnp.where(offroad, Contact.OFFROAD, Contact.NONE))
    state = state.replace(
        contact=contact.astype(jnp.int8),
        lane_aligned=aligned,
        present=state.present & ~removed,
        removed=state.removed | removed,
    )
    if rules == "original":  # otherwise a removed agent's final observation is of the place of its crash
        x, y = (jnp.where(removed, NOWHERE, value) for value in (state.boxes.x, state.boxes.y))
        state = state.replace(boxes=state.boxes._replace(x=x, y=y))
    return state.stopping(collided & (on_collision == "stop") | offroad & (on_offroad == "stop"))


def _overlaps(state: DriveState) -> jax.Array:
    """`bool[player, object]`, by separating axes."""
    solid, players = state.solid, len(state.stopped)
    car: Boxes = trees.index(state.cars, (slice(None), None))
    other = state.boxes
    dx, dy = other.x - car.x, other.y - car.y
    cos, sin = (abs(part) for part in car.local(other.cos, other.sin))

    def within_reach(box: Boxes, other: Boxes) -> jax.Array:
        x, y = box.local(dx, dy)
        return (2 * abs(x) <= box.length + other.length * cos + other.width * sin) & (
            2 * abs(y) <= box.width + other.length * sin + other.width * cos
        )

    touches = (
        within_reach(car, other) & within_reach(other, car) & (dx * dx + dy * dy <= _FARTHEST_COLLISION**2)
    )
    is_other = np.arange(players)[:, None] != np.arange(len(solid))
    return materialize(touches & is_other & (state.driving & ~state.respawned)[:, None] & solid)


def _removed_in_slot_order(overlaps: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Who collides, and what is removed, when each agent in turn takes the first that it meets along."""
    players, objects = overlaps.shape

    def remaining(carry: Any) -> jax.Array:
        return overlaps & ~carry[1][:players, None] & ~carry[1]

    def remove_first_pair(carry: Any) -> Any:
        pairs = remaining(carry)
        player, other = jnp.divmod(pairs.argmax(), objects)
        is_player, is_other = (pairs.any() & (np.arange(objects) == index) for index in (player, other))
        return carry[0] | is_player[:players], carry[1] | is_player | is_other

    nothing = jnp.zeros(players, bool), jnp.zeros(objects, bool)
    return repeat_while(lambda carry: remaining(carry).any(), remove_first_pair, nothing, overlaps)
