"""How each mini-game begins, and what it adds when a wave is cleared."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, MAP_SIZE, STATS, Kind, Verb, constants
from jaxenv.games.sc2.config.layout import Area
from jaxenv.games.sc2.config.scenarios import MiniGame
from jaxenv.games.sc2.levels.empty import at_rest, empty_state
from jaxenv.games.sc2.state import Order, SC2State, Units, count, orders, widened, with_block
from jaxenv.games.sc2.state.geometry import length
from jaxenv.kit import Dice, trees, varying_like

_BEACONS = Area(23.5, 42.5, 21.5, 34.5)
_ARENA_CENTRE = (33, 28)
_SHARDS = Area(23, 43, 21, 35)

# Where the two sides of a battle line up.
_LEFT = Area(23.97, 27.98, 25.06, 31.05)
_RIGHT = Area(38.02, 42.04, 25.04, 31.08)
_LONGEST_LINE = 15  # of marines

# FindAndDefeatZerglings.
_HIDEOUTS = Area(11, 53, 13, 43)  # of the first wave
_HUNT_CENTRE = (32, 28)  # where the marines start

# The least distances between a new object and what is there already.
_BEACON_FROM_CENTRE = 4
_BEACON_FROM_MARINE = 5
_SHARD_FROM_MARINE = 2
_ZERGLING_FROM_MARINE = 9
_ZERGLING_SPACING = 5

_HALL = (30.5, 27.5)  # the first command centre
_WORKER_ANCHOR = (29.83, 28.01)  # the first workers stand in two columns to one side of this

# Points are redrawn until they fit. With this many draws, fewer than one placement in a million runs out.
_BEACON_DRAWS = 32
_SHARD_DRAWS = 8
_ZERGLING_DRAWS = 2048


@jax.named_scope("first_state")
def first_state(scenario: MiniGame, dice: Dice, max_orders: int) -> SC2State:
    """The start of an episode, in which each mover can queue `max_orders` orders."""
    state = empty_state(scenario, jnp.array(scenario.camera, jnp.float32), max_orders)
    starters = np.arange(scenario.size) < scenario.starting_units
    if scenario.has_economy:
        return _with_base(scenario, state, dice, starters)
    if scenario.pickups:
        x, y = _anywhere(scenario.area, dice, "marines", scenario.size)
    else:
        angle = np.radians(90 + 120 * np.arange(scenario.size))
        x, y = _HUNT_CENTRE[0] + jnp.cos(angle), _HUNT_CENTRE[1] + jnp.sin(angle)
    units = state.units.created(starters, Kind.MARINE, x, y)
    units = units._replace(selected=jnp.asarray(starters & bool(scenario.enemies)))
    units = next_wave(scenario, units, dice, first=True)
    return at_rest(state.replace(units=units), np.ones(scenario.movers, bool))


def next_wave(scenario: MiniGame, units: Units, dice: Dice, first: bool = False) -> Units:
    """`units` with a new beacon, new shards or new enemies. The `first` wave is that of the start."""
    if scenario.reinforcements:
        return _battle_lines(scenario, units, dice, 0 if first else scenario.reinforcements)
    marines = trees.index(units, slice(scenario.own))

    def from_marines(x: jax.Array, y: jax.Array) -> jax.Array:
        apart = length(x[..., None] - marines.x, y[..., None] - marines.y)
        return jnp.where(marines.kind == Kind.NONE, MAP_SIZE, apart).min(axis=-1)

    if Kind.BEACON in scenario.wave:
        x, y = _anywhere(_BEACONS, dice, "beacon", 1, _BEACON_DRAWS)
        from_centre = length(x - _ARENA_CENTRE[0], y - _ARENA_CENTRE[1])
        margin = jnp.minimum(from_centre - _BEACON_FROM_CENTRE, from_marines(x, y) - _BEACON_FROM_MARINE)
        x, y = _first_fit(x, y, margin)
    elif scenario.pickups:
        x, y = _anywhere(_SHARDS, dice, "shards", scenario.pickups, _SHARD_DRAWS)
        x, y = _first_fit(x, y, from_marines(x, y) - _SHARD_FROM_MARINE)
    elif first:
        x, y = _anywhere(_HIDEOUTS, dice, "zerglings", _ZERGLING_DRAWS)
        # Two start at about the edge of the marines' sight, and the rest beyond it.
        rings = [(8, 9), (7.5, 9.5)] + [(10.5, MAP_SIZE)] * (scenario.enemies - 2)
        x, y = _spaced(x, y, length(x - _HUNT_CENTRE[0], y - _HUNT_CENTRE[1]), rings)
    else:
        x, y = _anywhere(scenario.area, dice, "zerglings", _ZERGLING_DRAWS)
        x, y = _spaced(x, y, from_marines(x, y), [(_ZERGLING_FROM_MARINE, MAP_SIZE)] * scenario.enemies)
    return _placed(units, scenario.own, scenario.wave, x, y)


def _anywhere(area: Area, dice: Dice, purpose: str, *shape: int) -> tuple[jax.Array, jax.Array]:
    """The x and y of uniformly random points of an area, each of that shape."""
    x, y = dice.uniform(purpose, 2, *shape)
    return area.left + x * (area.right - area.left), area.bottom + y * (area.top - area.bottom)


def _first_fit(x: jax.Array, y: jax.Array, margin: jax.Array) -> tuple[jax.Array, jax.Array]:
    """On the last axis, the first point whose margin is not negative, or else the one that comes nearest."""
    best = jnp.minimum(margin, 0).argmax(axis=-1, keepdims=True)
    return jnp.take_along_axis(x, best, -1)[..., 0], jnp.take_along_axis(y, best, -1)[..., 0]


def _spaced(
    x: jax.Array, y: jax.Array, distance: jax.Array, rings: Sequence[tuple[float, float]]
) -> tuple[jax.Array, jax.Array]:
    """For each ring in turn, the first point whose `distance` lies in it and which is clear of the others.

    A ring is a least and a greatest distance. The points are `[draw]`, and the results `[ring]`.
    """

    def pick(room: jax.Array, ring: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        inside_ring = jnp.minimum(distance - ring[0], ring[1] - distance)
        picked_x, picked_y = _first_fit(x, y, jnp.minimum(room, inside_ring))
        room = jnp.minimum(room, length(x - picked_x, y - picked_y) - _ZERGLING_SPACING)
        return room, (picked_x, picked_y)

    room = varying_like(jnp.zeros_like(x), x, distance)
    _, points = lax.scan(pick, room, jnp.asarray(np.array(rings, np.float32)))
    return points


def _placed(
    units: Units,
    start: int,
    kinds: Sequence[Kind],
    x: jax.Array | Sequence[float],
    y: jax.Array | Sequence[float],
) -> Units:
    """`units` with new ones of these `kinds` in the rows from `start` on."""
    size = len(units.kind)
    kind = widened(jnp.array(kinds, jnp.int32), size, start)
    x, y = (widened(jnp.asarray(each, jnp.float32), size, start) for each in (x, y))
    return units.created(kind != Kind.NONE, kind, x, y)


def _battle_lines(scenario: MiniGame, units: Units, dice: Dice, reinforcements: int) -> Units:
    """The survivors are made anew with the health that they have, and line up with the newcomers."""
    anchors = jnp.array([_anywhere(_LEFT, dice, "left"), _anywhere(_RIGHT, dice, "right")])
    on_left = dice.uniform("sides") < 0.5
    (x, y), (enemy_x, enemy_y) = jnp.where(on_left, anchors, anchors[::-1])
    survives = units.kind == Kind.MARINE
    free = ~survives & (np.arange(scenario.size) < scenario.own)
    marines = survives | (free & (jnp.cumsum(free) <= reinforcements))
    # A line that would not fit is shifted, and a longer one goes on in further lines on either side.
    line, place = jnp.divmod(jnp.cumsum(marines, dtype=jnp.int32) - 1, _LONGEST_LINE)
    half = jnp.minimum(count(marines), _LONGEST_LINE) // 2
    y = jnp.clip(y, scenario.area.bottom + half, scenario.area.top - half) + _outwards(place)
    x += _outwards(line) * jnp.where(on_left, -2, 2) * STATS.radius[Kind.MARINE]
    lined_up = units.created(marines, Kind.MARINE, jnp.clip(x, scenario.area.left, scenario.area.right), y)
    units = lined_up._replace(health=jnp.where(survives, units.health, lined_up.health), selected=marines)
    dx, dy = np.array(_formation(scenario.wave), np.float32).T
    return _placed(units, scenario.own, scenario.wave, enemy_x + dx, enemy_y + dy)


def _outwards(place: jax.Array) -> jax.Array:
    """The offset of each place in a line that grows from its middle: 0, 1, -1, 2, -2 and so on."""
    return jnp.where(place % 2 == 1, place + 1, -place).astype(jnp.float32) / 2


def _formation(enemies: tuple[Kind, ...]) -> list[tuple[float, float]]:
    """Each enemy's offset from the centre of its group."""
    if Kind.ROACH in enemies:
        return [(0, 0.5), (0, 1.5), (0, -0.5), (0, -1.5)]
    # All are created on one spot, and each takes the nearest that is free.
    spacing = constants.CROWD_SPACING
    lattice = [(spacing * dx, spacing * dy) for dx in range(-2, 3) for dy in range(-2, 3)]
    return sorted(lattice, key=lambda spot: (np.hypot(*spot), abs(spot[0])))[: len(enemies)]


def _with_base(scenario: MiniGame, state: SC2State, dice: Dice, starters: np.ndarray) -> SC2State:
    """The start of an economy map: a command centre, resources, and workers in the rows `starters`."""
    assert state.sites is not None
    rows = np.arange(scenario.size)
    side = jnp.where(dice.uniform("side") < 0.5, -1, 1)
    x = _WORKER_ANCHOR[0] + side * (3.5 + rows // 6)
    y = _WORKER_ANCHOR[1] + rows % 6 - 2.5
    units = state.units.created(starters, Kind.SCV, x, y)
    units = _placed(units, scenario.sites.start, [Kind.COMMAND_CENTER], [_HALL[0]], [_HALL[1]])
    first_field = scenario.first_resource
    units = _placed(units, first_field, *zip(*scenario.deposits, strict=True))
    amounts = {Kind.MINERAL_FIELD: constants.FIELD_MINERALS, Kind.VESPENE_GEYSER: constants.GEYSER_VESPENE}
    contents = jnp.array([amounts[each.kind] for each in scenario.deposits], jnp.int32)
    sites = state.sites._replace(
        contents=with_block(state.sites.contents, contents, scenario.buildings),
        progress=state.sites.progress.at[0].set(STATS.build_time[Kind.COMMAND_CENTER] * LOOPS_PER_SECOND),
    )
    order = Order()
    if scenario.marines_only:
        order = Order(Verb.GATHER, units.x[first_field], units.y[first_field], units.tag[first_field])
        sites = sites._replace(rally=sites.rally.where(jnp.arange(len(sites.queued)) == 0, order))
    state = state.replace(units=units, sites=sites).booked(minerals=constants.STARTING_MINERALS)
    return orders.begin(state, jnp.asarray(starters[: scenario.movers]), order)
