"""The contact phase: collisions, going off-road, and what follows from them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.drive.config.constants import NOWHERE
from jaxenv.games.drive.config.vocabulary import Contact, ContactBehavior, Physics, Rules
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.rules.road_contact import on_the_road
from jaxenv.games.drive.rules.sweeps import Sweep, touch
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import (
    across_slots,
    materialize,
    on_accelerator,
    reduce_together,
    repeat_while,
    trees,
    update_slots,
)

_FARTHEST_COLLISION = 15.0  # metres between centres, in PufferDrive
_CPU_CHUNK = 64  # cars whose sweeps are tested at once


class ContactRules(NamedTuple):
    """The game's options that bear on contacts."""

    physics: Physics
    rules: Rules
    on_collision: ContactBehavior
    on_offroad: ContactBehavior


class _Removals(NamedTuple):
    """What the collisions of a step have done so far."""

    collided: jax.Array  # bool[player]; it pays for a collision
    removed: jax.Array  # bool[object]


@jax.named_scope("contacts")
def resolve_contacts(
    before: DriveState, state: DriveState, pool: RoadPool, options: ContactRules
) -> DriveState:
    """The state with each player's `contact` and `lane_aligned`, and with cars stopped or removed.

    Sound physics finds any contact on the way from `before`, and the original's only those at the end.
    """
    physics, rules, on_collision, on_offroad = options
    players = len(state.stopped)
    cars: Boxes | Sweep
    if physics == "sound":
        sweeps = materialize(Sweep.between(before.boxes, state.boxes, before.present))
        overlaps = across_slots(_swept_overlaps, (sweeps, state.solid, state.driving & ~state.respawned), ())
        cars = trees.index(sweeps, slice(players))
    else:
        overlaps, cars = _overlaps(state), state.cars
    removed = jnp.zeros_like(state.removed)
    tested = state.driving
    if on_collision == "remove" and rules == "original":
        collided, removed = _remove_in_player_order(overlaps)
        tested &= collided | ~removed[:players]
    else:
        (collided,) = reduce_together([overlaps], False, lax.bitwise_or)
        if on_collision == "remove":
            removed = overlaps.any(axis=0) | state.widened(collided)
    offroad, aligned = on_the_road(pool, state.level, cars, tested)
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
    stopped_by_collision = collided & (on_collision == "stop")
    stopped_by_edge = offroad & (on_offroad == "stop")
    return state.stopping(stopped_by_collision | stopped_by_edge)


def _swept_overlaps(slots: tuple[Sweep, jax.Array, jax.Array], _: tuple[()]) -> jax.Array:
    """`bool[slot, player, object]`. The cars of all slots form one list, so that padding is skipped."""
    sweeps, solid, can_collide = slots
    players, objects = can_collide.shape[1], solid.shape[1]
    if on_accelerator():
        cars = trees.index(sweeps, (slice(None), slice(players), None))
        touches = touch(cars, trees.index(sweeps, (slice(None), None))) & can_collide[..., None]
        return materialize(touches & solid[:, None] & ~np.eye(players, objects, dtype=bool))

    def test(_: jax.Array, chosen: jax.Array) -> jax.Array:
        slot, player = jnp.divmod(chosen, players)
        car, others, is_solid = materialize(
            (trees.index(sweeps, (slot, player)), *trees.index((sweeps, solid), slot))
        )
        is_other = player[:, None] != np.arange(objects, dtype=np.int32)
        return materialize(touch(trees.index(car, (slice(None), None)), others) & is_solid & is_other)

    nothing = jnp.zeros((can_collide.size, objects), bool)
    return update_slots(can_collide.ravel(), test, nothing, _CPU_CHUNK).reshape(-1, players, objects)


def _overlaps(state: DriveState) -> jax.Array:
    """`bool[player, object]`: which objects each car hits at the end of the step, as in PufferDrive.

    Two boxes overlap unless an axis of one of them separates them. So each box in turn compares the offset
    between the centres, in its own frame, with how far the two boxes reach along its axes.
    """
    solid = state.solid
    car: Boxes = trees.index(state.cars, (slice(None), None))
    other = state.boxes
    dx, dy = other.x - car.x, other.y - car.y
    cos, sin = (abs(part) for part in car.local(other.cos, other.sin))  # of the angle between the two

    def within_reach(box: Boxes, other: Boxes) -> jax.Array:
        x, y = box.local(dx, dy)
        along = 2 * abs(x) <= box.length + other.length * cos + other.width * sin
        across = 2 * abs(y) <= box.width + other.length * sin + other.width * cos
        return along & across

    is_near = dx * dx + dy * dy <= _FARTHEST_COLLISION**2
    touches = within_reach(car, other) & within_reach(other, car) & is_near
    is_other = np.arange(len(state.controlled))[:, None] != np.arange(len(solid))
    can_collide = state.driving & ~state.respawned
    return materialize(touches & is_other & can_collide[:, None] & solid)


def _remove_in_player_order(overlaps: jax.Array) -> _Removals:
    """The original's removals: each player in turn is removed together with the first object that it hits."""
    players, objects = overlaps.shape

    def remaining(so_far: _Removals) -> jax.Array:
        return overlaps & ~so_far.removed[:players, None] & ~so_far.removed

    def remove_first_pair(so_far: _Removals) -> _Removals:
        pairs = remaining(so_far)
        player, other = jnp.divmod(pairs.argmax(), objects)
        is_player, is_other = (pairs.any() & (np.arange(objects) == index) for index in (player, other))
        return _Removals(so_far.collided | is_player[:players], so_far.removed | is_player | is_other)

    nothing = _Removals(collided=jnp.zeros(players, bool), removed=jnp.zeros(objects, bool))
    return repeat_while(lambda so_far: remaining(so_far).any(), remove_first_pair, nothing, overlaps)
