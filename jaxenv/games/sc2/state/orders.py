"""Each unit's current order, and the backlog behind it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import Verb
from jaxenv.games.sc2.state.arrays import count, replaced
from jaxenv.games.sc2.state.episode import SC2State
from jaxenv.games.sc2.state.units import NO_TAG, Movers, Order
from jaxenv.kit import materialize, on_accelerator, put, take


def blank_orders(*shape: int) -> Order:
    """Idle orders, as arrays of that shape."""
    return Order._make(
        jnp.zeros(shape, jnp.float32 if isinstance(each, float) else jnp.int32) for each in Order()
    )


def blank_movers(size: int) -> Movers:
    """Idle movers that face down the map."""
    ints, floats, flags = (jnp.zeros(size, dtype) for dtype in (jnp.int32, jnp.float32, bool))
    return Movers(
        order=blank_orders(size),
        first=ints,
        waiting=ints,
        home_x=floats,
        home_y=floats,
        facing_x=floats,
        facing_y=floats - 1,
        foe=ints,
        hurt=flags,
        alarmed=flags,
        cooldown=floats,
        blow_in=ints,
        blow_on=ints,
    )


def begin(state: SC2State, who: jax.Array, order: Order) -> SC2State:
    """Make the movers `who`, a `bool[mover]`, take up `order` at once. Their backlogs stay."""
    movers = state.movers
    size = state.scenario.movers
    if state.workers is not None:
        same_job = (movers.order.verb == order.verb) & (movers.order.target == order.target)
        work = jnp.where(who & ~same_job, 0, state.workers.work)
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
    """`bool[mover]`. Who can take one more order. There is always room for one that is not `queued`."""
    return ~queued | (state.movers.waiting < len(state.backlog.verb))


def give(state: SC2State, who: jax.Array, order: Order, queued: jax.Array) -> SC2State:
    """Give the movers `who` an order: in place of all that they have, or behind it if it is `queued`."""
    movers = state.movers
    at_once = who & ~(queued & (movers.order.verb != Verb.IDLE))
    room = has_room(state, queued)
    later = who & ~at_once & room
    state = state.replace(
        backlog=_queued(state, later, order),
        movers=movers._replace(waiting=replaced(at_once, 0, movers.waiting + later)),
    )
    return begin(state, at_once, order).booked(overflow=count(who & ~room))


def _queued(state: SC2State, who: jax.Array, order: Order) -> Order:
    """The backlog with `order` behind those that the movers `who` have in it."""
    depth, size = state.backlog.verb.shape
    place = (state.movers.first + state.movers.waiting) % depth
    if on_accelerator():
        return state.backlog.where(who & (np.arange(depth)[:, None] == place), order)
    # The backlog is most of a state, so a CPU writes only what changes.
    index = place * size + np.arange(size, dtype=np.int32)
    return Order._make(
        put(field.ravel(), index, jnp.asarray(new, field.dtype), who).reshape(depth, size)
        for field, new in zip(state.backlog, order, strict=True)
    )


def advance(state: SC2State, finished: jax.Array) -> SC2State:
    """Make the movers who have `finished` their order go on to the next, or stand idle."""
    movers = state.movers
    goes_on = finished & (movers.waiting > 0)
    # Fetched once, and not again by each later stage that reads the order.
    following = materialize(upcoming(state, 0)).where(~goes_on, Order())
    first = movers.first + goes_on
    movers = movers._replace(
        first=jnp.where(first == len(state.backlog.verb), 0, first), waiting=movers.waiting - goes_on
    )
    return begin(state.replace(movers=movers), finished, following)


def upcoming(state: SC2State, ahead: int) -> Order:
    """`[mover]`. The queued order that has `ahead` others before it. It means nothing if there is none."""
    place = state.movers.first if ahead == 0 else (state.movers.first + ahead) % len(state.backlog.verb)
    index = place * len(place) + np.arange(len(place), dtype=np.int32)
    return Order._make(take(field.ravel(), index) for field in state.backlog)


def pending(state: SC2State) -> jax.Array:
    """`bool[place, mover]`. The entries of the backlog that are still to come."""
    depth = len(state.backlog.verb)
    ahead = (jnp.arange(depth, dtype=jnp.int32)[:, None] - state.movers.first) % depth
    return ahead < state.movers.waiting
