"""Each unit's current order, and the backlog behind it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Verb
from jaxenv.games.sc2.state import NO_TAG, Movers, Order, SC2State, count, replaced
from jaxenv.kit import materialize, take


def blank_orders(*shape: int) -> Order:
    return Order._make(
        jnp.zeros(shape, jnp.float32 if isinstance(each, float) else jnp.int32) for each in Order()
    )


def blank_movers(size: int) -> Movers:
    whole, real, flag = (jnp.zeros(size, dtype) for dtype in (jnp.int32, jnp.float32, bool))
    return Movers(
        blank_orders(size), whole, whole, real, real, real, real - 1, whole, flag, flag, real, whole, whole
    )


def begun(state: SC2State, who: jax.Array, order: Order) -> SC2State:
    """The movers `who` take up `order` at once. Their backlogs stay."""
    movers, size = state.movers, state.scenario.movers
    if state.workers is not None:
        same_job = (movers.order.verb == order.verb) & (movers.order.target == order.target)
        work = jnp.where((who & ~same_job)[: state.scenario.own], 0, state.workers.work)
        state = state.replace(workers=state.workers._replace(work=work))
    return state.replace(
        movers=movers._replace(
            order=movers.order.where(who, order),
            home_x=jnp.where(who, state.units.x[:size], movers.home_x),
            home_y=jnp.where(who, state.units.y[:size], movers.home_y),
            foe=jnp.where(who, NO_TAG, movers.foe),
        )
    )


def has_room(state: SC2State, queued: jax.Array) -> jax.Array:
    """`bool[mover]`: who can take one more order."""
    return ~queued | (state.movers.waiting < len(state.backlog.verb))


def given(state: SC2State, who: jax.Array, order: Order, queued: jax.Array) -> SC2State:
    """The movers `who` get an order, in place of all that they have or behind it."""
    movers, depth = state.movers, len(state.backlog.verb)
    at_once = who & ~(queued & (movers.order.verb != Verb.IDLE))
    room = has_room(state, queued)
    later = who & ~at_once & room
    place = np.arange(depth)[:, None] == (movers.first + movers.waiting) % depth
    state = state.replace(
        backlog=state.backlog.where(later & place, order),
        movers=movers._replace(waiting=replaced(at_once, 0, movers.waiting + later)),
    )
    return begun(state, at_once, order).booked(overflow=count(who & ~room))


def advanced(state: SC2State, finished: jax.Array) -> SC2State:
    """Those who `finished` an order go on to the next, or stand idle."""
    movers = state.movers
    goes_on = finished & (movers.waiting > 0)
    following = materialize(upcoming(state, 0)).where(~goes_on, Order())
    first = movers.first + goes_on
    movers = movers._replace(
        first=jnp.where(first == len(state.backlog.verb), 0, first), waiting=movers.waiting - goes_on
    )
    return begun(state.replace(movers=movers), finished, following)


def upcoming(state: SC2State, ahead: int) -> Order:
    """An order of each backlog, which means nothing unless more than `ahead` are waiting."""
    place = state.movers.first if ahead == 0 else (state.movers.first + ahead) % len(state.backlog.verb)
    index = place * len(place) + np.arange(len(place), dtype=np.int32)
    return Order._make(take(field.ravel(), index) for field in state.backlog)


def pending(state: SC2State) -> jax.Array:
    """`bool[place, mover]`: the entries of the backlog that are still to come."""
    depth = len(state.backlog.verb)
    return (jnp.arange(depth, dtype=jnp.int32)[:, None] - state.movers.first) % depth < state.movers.waiting
