"""Walking, steering round buildings, and pushing. There is no path search."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, Verb, constants
from jaxenv.games.sc2.state import SC2State, is_any, with_block
from jaxenv.games.sc2.state.geometry import FAR, cheapest, clamped, length, over_rows
from jaxenv.kit import materialize, materialize_on_cpu, take

_TOUCH = 0.01  # a walk ends this far inside its reach, so that rounding cannot undo an arrival
_GOLDEN_ANGLE = 2.399963  # in radians; its multiples point in directions that never repeat


class Goal(NamedTuple):
    """Where each mover is bound on this loop."""

    x: jax.Array
    """`float32[mover]`. The x of the point, or of the centre of the unit, that it is bound for."""

    y: jax.Array
    """`float32[mover]`. The y of that point."""

    reach: jax.Array
    """`float32[mover]`. How near its own centre must come."""

    walks: jax.Array
    """`bool[mover]`. Whether it goes there, unless it is within reach."""

    fights: jax.Array
    """`bool[mover]`. Whether the goal is a unit to attack."""


class _Body(NamedTuple):
    """What pushing needs to know of each mover."""

    x: jax.Array  # float32[mover]
    y: jax.Array  # float32[mover]
    radius: jax.Array  # float32[mover]; negative if it pushes nothing
    to_allies: jax.Array  # float32[mover]; how firmly it stands against an ally
    to_enemies: jax.Array  # float32[mover]; and against an enemy
    own: jax.Array  # bool[mover]
    hurt: jax.Array  # bool[mover]


class _Course(NamedTuple):
    """Each mover's place and direction, once the buildings have had their say."""

    x: jax.Array  # float32[mover]
    y: jax.Array  # float32[mover]
    ahead_x: jax.Array  # float32[mover]; a unit vector
    ahead_y: jax.Array  # float32[mover]
    stuck: jax.Array  # bool[mover]; its goal lies inside the building that it touches


class _Crowding(NamedTuple):
    """What each mover gets from its neighbours."""

    push_x: jax.Array  # float32[mover]
    push_y: jax.Array  # float32[mover]
    alarmed: jax.Array  # bool[mover]; it or an ally near it was hit


def within_reach(state: SC2State, goal: Goal) -> jax.Array:
    """`bool[mover]`. Who is near enough to its goal."""
    size = state.scenario.movers
    return length(goal.x - state.units.x[:size], goal.y - state.units.y[:size]) <= goal.reach + _TOUCH


@jax.named_scope("movement")
def move(state: SC2State, goal: Goal) -> tuple[SC2State, jax.Array]:
    """Play a loop of movement. Also returns `bool[mover]`, for who has come as near as it can."""
    units, movers = state.units, state.movers
    size = state.scenario.movers
    kind, x, y = units.kind[:size], units.x[:size], units.y[:size]
    distance = length(goal.x - x, goal.y - y)
    ahead_x = (goal.x - x) / jnp.maximum(distance, 1e-6)
    ahead_y = (goal.y - y) / jnp.maximum(distance, 1e-6)
    remaining = distance - goal.reach
    walking = goal.walks & (remaining > _TOUCH) & (kind != Kind.NONE)
    speed = state.stat(STATS.speed / LOOPS_PER_SECOND, kind)
    if state.workers is not None:
        worker_speed = _worker_speed(state, speed, ahead_x, ahead_y, remaining)
        is_worker = is_any(kind, Kind.SCV, Kind.MULE) & (np.arange(size) < state.scenario.own)
        speed = jnp.where(is_worker, worker_speed, speed)
    speed = jnp.where(walking, speed, 0)
    step = jnp.minimum(speed, jnp.maximum(remaining, 0))
    turns = walking | goal.fights
    movers = movers._replace(
        facing_x=jnp.where(turns, ahead_x, movers.facing_x),
        facing_y=jnp.where(turns, ahead_y, movers.facing_y),
    )
    stuck = jnp.zeros(size, bool)
    if state.workers is not None:
        state = state.replace(workers=state.workers._replace(speed=speed))
        x, y, ahead_x, ahead_y, stuck = _round_buildings(state, goal, walking, ahead_x, ahead_y)
    x, y = x + step * ahead_x, y + step * ahead_y
    arrived = (length(goal.x - x, goal.y - y) <= goal.reach + _TOUCH) | stuck
    if size > 1:
        planted = (goal.fights & ~walking) | (movers.order.verb == Verb.HOLD)
        push_x, push_y, alarmed = _crowding(state, x, y, walking, planted)
        # A walker that is pushed from the front steps aside, to the side that the push favours.
        resisted = jnp.where(walking, jnp.maximum(-(push_x * ahead_x + push_y * ahead_y), 0), 0)
        aside = constants.SIDESTEP * jnp.minimum(resisted, step)
        aside = jnp.where(push_y * ahead_x < push_x * ahead_y, -aside, aside)
        x, y = x + push_x - aside * ahead_y, y + push_y + aside * ahead_x
        movers = movers._replace(alarmed=alarmed)
    x, y = clamped(state.area, x, y)
    units = units._replace(x=with_block(units.x, x), y=with_block(units.y, y))
    return state.replace(units=units, movers=movers), arrived


def _worker_speed(
    state: SC2State, top: jax.Array, ahead_x: jax.Array, ahead_y: jax.Array, remaining: jax.Array
) -> jax.Array:
    """`float32[mover]`. A worker speeds up to `top`, loses speed in a turn, and brakes for its goal."""
    assert state.workers is not None
    gain = constants.WORKER_ACCELERATION / LOOPS_PER_SECOND**2
    braking = constants.WORKER_BRAKING / LOOPS_PER_SECOND**2
    kept = jnp.maximum(state.movers.facing_x * ahead_x + state.movers.facing_y * ahead_y, 0)
    can_stop_from = jnp.sqrt(2 * braking * jnp.maximum(remaining, 0))
    return jnp.minimum(jnp.minimum(state.workers.speed * kept + gain, top), can_stop_from)


def _round_buildings(
    state: SC2State, goal: Goal, walking: jax.Array, ahead_x: jax.Array, ahead_y: jax.Array
) -> _Course:
    """A walker follows the edge of what is in its way, and a unit that stands inside one is eased out.

    Only the nearest counts, so a walker squeezes between two buildings rather than stay there for good.
    """
    units = state.units
    size = state.scenario.movers
    sites = state.scenario.sites
    x, y = units.x[:size], units.y[:size]
    site_x, site_y = units.x[sites], units.y[sites]
    radius = jnp.where(units.kind[sites] == Kind.NONE, -FAR, state.stat(STATS.radius, units.kind[sites]))
    # The resources go first, so that the empty plots come last.
    site_x, site_y, radius = (jnp.roll(each, -state.scenario.buildings) for each in (site_x, site_y, radius))

    def from_edge(site_x: jax.Array, site_y: jax.Array, radius: jax.Array) -> jax.Array:
        # Adding the largest radius keeps the cost from being negative.
        return length(x - site_x, y - site_y) + (STATS.radius.max() - radius)

    nearest = cheapest(from_edge, radius > 0, site_x, site_y, radius)
    site_x, site_y = take(site_x, nearest), take(site_y, nearest)
    radius = take(radius, nearest) + state.stat(STATS.radius, units.kind[:size])
    # The small offset gives a way out to a unit on the very centre.
    out_x, out_y = x - site_x + 1e-4, y - site_y
    distance = jnp.maximum(length(out_x, out_y), 1e-6)
    out_x, out_y = out_x / distance, out_y / distance
    depth = radius - distance
    heads_inwards = ahead_x * out_x + ahead_y * out_y < 0
    blocked = walking & (depth > 0) & heads_inwards
    side = jnp.where(out_x * ahead_y < out_y * ahead_x, -1, 1)
    eased = jnp.where(walking, 0, jnp.clip(depth, 0, constants.LARGEST_PUSH))
    return _Course(
        x=x + eased * out_x,
        y=y + eased * out_y,
        ahead_x=jnp.where(blocked, -side * out_y, ahead_x),
        ahead_y=jnp.where(blocked, side * out_x, ahead_y),
        stuck=(depth > 0) & (length(goal.x - site_x, goal.y - site_y) < radius),
    )


@jax.named_scope("crowding")
def _crowding(
    state: SC2State, x: jax.Array, y: jax.Array, walking: jax.Array, planted: jax.Array
) -> _Crowding:
    """The push on each mover, and whether it or an ally near it was hit.

    Of two that overlap the less firm gives way. An idle unit yields to a walking ally, but not to an enemy.
    """
    scenario, movers = state.scenario, state.movers
    kind = state.units.kind[: scenario.movers]
    rows = np.arange(scenario.movers)
    # Workers at work pass through other units.
    solid = (kind != Kind.NONE) & ~is_any(movers.order.verb, Verb.GATHER, Verb.RETURN, Verb.BUILD)
    radius = jnp.where(solid, state.stat(STATS.radius, kind), -FAR)
    to_allies = jnp.where(planted, 2, walking).astype(jnp.float32)
    to_enemies = (~walking).astype(jnp.float32)
    # Units on one spot would have no direction in which to part.
    angle = _GOLDEN_ANGLE * np.r_[: scenario.own, scenario.whole.own : scenario.whole.movers]
    x = x + (1e-3 * np.cos(angle)).astype(np.float32)
    y = y + (1e-3 * np.sin(angle)).astype(np.float32)
    # Both sides of a pair must see the same rounding, or a unit would push itself.
    me = materialize(
        _Body(x, y, radius, to_allies, to_enemies, jnp.asarray(rows < scenario.own), movers.hurt)
    )

    def pairs(present: jax.Array, *fields: jax.Array) -> list[jax.Array]:
        other = _Body(*fields)
        dx, dy = me.x - other.x, me.y - other.y
        squared = dx * dx + dy * dy
        allies = me.own == other.own
        firmer = other.to_allies - me.to_allies
        if scenario.enemies:
            firmer = jnp.where(allies, firmer, other.to_enemies - me.to_enemies)
        # The overlap is relative to their distance, so it scales `dx` and `dy` to a push.
        overlap = jnp.maximum((me.radius + other.radius) * lax.rsqrt(squared + 1e-12) - 1, 0)
        share = materialize_on_cpu(jnp.where(present, overlap * jnp.clip(0.5 + firmer, 0, 1), 0))
        calls = [allies & other.hurt & (squared <= constants.CALL_FOR_HELP**2)] if scenario.enemies else []
        return [dx * share, dy * share, *calls]

    # The enemies go first, so that the empty rows come last.
    others = (jnp.roll(field, -scenario.own) for field in (solid | movers.hurt, *me))
    push_x, push_y, *calls = materialize(over_rows(pairs, jnp.add, 0, *others))
    alarmed = calls[0] if calls else movers.alarmed
    scale = constants.LARGEST_PUSH / jnp.maximum(length(push_x, push_y), constants.LARGEST_PUSH)
    return _Crowding(push_x * scale, push_y * scale, alarmed)
