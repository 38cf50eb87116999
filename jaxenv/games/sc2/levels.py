"""How each map begins, and what it adds when a wave is cleared."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, MAP_SIZE, STATS, Kind, Verb
from jaxenv.games.sc2.config.scenarios import Area, Scenario
from jaxenv.games.sc2.state import (
    Ledger,
    Order,
    SC2State,
    Sites,
    Units,
    Workers,
    count,
    orders,
    widened,
    with_block,
)
from jaxenv.games.sc2.state.geometry import length
from jaxenv.kit import Dice, trees, varying_like

_BEACONS, _SHARDS = Area(23.5, 42.5, 21.5, 34.5), Area(23, 43, 21, 35)
_LEFT, _RIGHT = Area(23.97, 27.98, 25.06, 31.05), Area(38.02, 42.04, 25.04, 31.08)
_HIDEOUTS, _HUNT_CENTRE = Area(11, 53, 13, 43), (32, 28)
_ZERGLING_SPACING = 5
_LONGEST_LINE = 15
_HALL, _HALL_REQUEST = (30.5, 27.5), (29.83, 28.01)
# Points are redrawn until they fit. With this many draws, fewer than one placement in a million runs out.
_BEACON_DRAWS, _SHARD_DRAWS, _ZERGLING_DRAWS = 32, 8, 2048


def first_state(scenario: Scenario, dice: Dice, max_orders: int) -> SC2State:
    state = _empty(scenario, max_orders)
    starters = np.arange(scenario.size) < scenario.starting_units
    if scenario.has_economy:
        return _base(state, dice, starters)
    if scenario.pickups:
        x, y = _anywhere(scenario.area, dice, "marines", scenario.size)
    else:
        angle = np.radians(90 + 120 * np.arange(scenario.size))
        x, y = _HUNT_CENTRE[0] + jnp.cos(angle), _HUNT_CENTRE[1] + jnp.sin(angle)
    units = state.units.created(starters, Kind.MARINE, x, y)
    units = units._replace(selected=jnp.asarray(starters & bool(scenario.enemies)))
    units = next_wave(scenario, units, dice, first=True)
    return at_rest(state.replace(units=units), np.ones(scenario.movers, bool))


def next_wave(scenario: Scenario, units: Units, dice: Dice, first: bool = False) -> Units:
    if scenario.reinforcements:
        return _battle_lines(scenario, units, dice, 0 if first else scenario.reinforcements)
    marines = trees.index(units, slice(scenario.own))

    def from_marines(x: jax.Array, y: jax.Array) -> jax.Array:
        apart = length(x[..., None] - marines.x, y[..., None] - marines.y)
        return jnp.where(marines.kind == Kind.NONE, MAP_SIZE, apart).min(axis=-1)

    if Kind.BEACON in scenario.pickups:
        x, y = _anywhere(_BEACONS, dice, "beacon", 1, _BEACON_DRAWS)
        x, y = _first_fit(x, y, jnp.minimum(length(x - 33, y - 28) - 4, from_marines(x, y) - 5))
    elif scenario.pickups:
        x, y = _anywhere(_SHARDS, dice, "shards", len(scenario.pickups), _SHARD_DRAWS)
        x, y = _first_fit(x, y, from_marines(x, y) - 2)
    else:
        x, y = _anywhere(_HIDEOUTS if first else scenario.area, dice, "zerglings", _ZERGLING_DRAWS)
        if first:
            rings = np.array(
                [(8, 9), (7.5, 9.5)] + [(10.5, MAP_SIZE)] * (len(scenario.enemies) - 2), np.float32
            )
            x, y = _spaced(x, y, length(x - _HUNT_CENTRE[0], y - _HUNT_CENTRE[1]), rings)
        else:
            x, y = _spaced(
                x, y, from_marines(x, y), np.array([(9, MAP_SIZE)] * len(scenario.enemies), np.float32)
            )
    return _placed(units, scenario.own, scenario.pickups or scenario.enemies, x, y)


def at_rest(state: SC2State, who: Any) -> SC2State:
    """The movers `who` forget their orders and targets, as they are new."""
    movers = trees.select(jnp.asarray(who), orders.blank_movers(len(who)), state.movers)
    return orders.begun(state.replace(movers=movers), who, Order())


def _empty(scenario: Scenario, max_orders: int) -> SC2State:
    def zeros(*shape: int) -> tuple[jax.Array, jax.Array]:
        return jnp.zeros(shape, jnp.int32), jnp.zeros(shape, jnp.float32)

    whole, real = zeros(scenario.size)
    units = Units(whole, real, real, real, jnp.arange(scenario.size, dtype=jnp.int32), whole > 0, whole)
    workers = sites = None
    if scenario.has_economy:
        whole, real = zeros(scenario.own)
        workers = Workers(real, whole, whole, whole, whole)
        whole, real = zeros(scenario.buildings + len(scenario.resources))
        sites = Sites(whole, whole, whole, whole, whole, whole, real, orders.blank_orders(len(whole)))
    whole, real = zeros()
    return SC2State(
        scenario=scenario,
        loop=whole,
        units=units,
        movers=orders.blank_movers(scenario.movers),
        backlog=orders.blank_orders(max_orders, scenario.movers),
        workers=workers,
        sites=sites,
        fading=zeros(len(scenario.pickups))[0],
        camera=jnp.array(scenario.camera, jnp.float32),
        explored=jnp.zeros((MAP_SIZE, MAP_SIZE), bool) if scenario.fog else None,
        ledger=Ledger(
            whole, whole, whole, whole, zeros(2)[1], whole, whole, zeros(len(Kind))[0], real, real, whole
        ),
    )


def _anywhere(area: Area, dice: Dice, purpose: str, *shape: int) -> tuple[jax.Array, jax.Array]:
    x, y = dice.uniform(purpose, 2, *shape)
    return area.left + x * (area.right - area.left), area.bottom + y * (area.top - area.bottom)


def _first_fit(x: jax.Array, y: jax.Array, margin: jax.Array) -> tuple[jax.Array, jax.Array]:
    """On the last axis, the first point whose margin is not negative, or else the one that comes nearest."""
    best = jnp.minimum(margin, 0).argmax(axis=-1, keepdims=True)
    return jnp.take_along_axis(x, best, -1)[..., 0], jnp.take_along_axis(y, best, -1)[..., 0]


def _spaced(
    x: jax.Array, y: jax.Array, distance: jax.Array, rings: np.ndarray
) -> tuple[jax.Array, jax.Array]:
    """For each ring in turn, the first point whose `distance` lies in it and which is clear of the others."""

    def pick(room: jax.Array, ring: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        point = _first_fit(x, y, jnp.minimum(room, jnp.minimum(distance - ring[0], ring[1] - distance)))
        return jnp.minimum(room, length(x - point[0], y - point[1]) - _ZERGLING_SPACING), point

    return lax.scan(pick, varying_like(jnp.zeros_like(x), x, distance), jnp.asarray(rings))[1]


def _placed(units: Units, start: int, kinds: Any, x: Any, y: Any) -> Units:
    size = len(units.kind)
    kinds, x, y = jnp.array(kinds, jnp.int32), jnp.asarray(x, jnp.float32), jnp.asarray(y, jnp.float32)
    kinds, x, y = (widened(field, size, start) for field in (kinds, x, y))
    return units.created(kinds != Kind.NONE, kinds, x, y)


def _battle_lines(scenario: Scenario, units: Units, dice: Dice, reinforcements: int) -> Units:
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
    dx, dy = np.array(_formation(scenario.enemies), np.float32).T
    return _placed(units, scenario.own, scenario.enemies, enemy_x + dx, enemy_y + dy)


def _outwards(place: jax.Array) -> jax.Array:
    """0, 1, -1, 2, -2 and so on."""
    return jnp.where(place % 2 == 1, place + 1, -place).astype(jnp.float32) / 2


def _formation(enemies: tuple[Kind, ...]) -> list[tuple[float, float]]:
    if Kind.ROACH in enemies:
        return [(0, 0.5), (0, 1.5), (0, -0.5), (0, -1.5)]
    # All are created on one spot, and each takes the nearest that is free.
    spacing = config.CROWD_SPACING
    lattice = [(spacing * dx, spacing * dy) for dx in range(-2, 3) for dy in range(-2, 3)]
    return sorted(lattice, key=lambda spot: (np.hypot(*spot), abs(spot[0])))[: len(enemies)]


def _base(state: SC2State, dice: Dice, starters: np.ndarray) -> SC2State:
    assert state.sites is not None
    scenario, slots = state.scenario, np.arange(state.scenario.size)
    side = jnp.where(dice.uniform("side") < 0.5, -1, 1)
    x, y = _HALL_REQUEST[0] + side * (3.5 + slots // 6), _HALL_REQUEST[1] + slots % 6 - 2.5
    units = state.units.created(starters, Kind.SCV, x, y)
    units = _placed(units, scenario.sites.start, [Kind.COMMAND_CENTER], [_HALL[0]], [_HALL[1]])
    first_field = scenario.sites.start + scenario.buildings
    units = _placed(units, first_field, *zip(*scenario.resources, strict=True))
    amounts = {Kind.MINERAL_FIELD: config.FIELD_MINERALS, Kind.VESPENE_GEYSER: config.GEYSER_VESPENE}
    contents = jnp.array([amounts[kind] for kind, _, _ in scenario.resources], jnp.int32)
    sites = state.sites._replace(
        contents=with_block(state.sites.contents, contents, scenario.buildings),
        progress=state.sites.progress.at[0].set(STATS.build_time[Kind.COMMAND_CENTER] * LOOPS_PER_SECOND),
    )
    order = Order()
    if scenario.marines_only:
        order = Order(Verb.GATHER, units.x[first_field], units.y[first_field], units.tag[first_field])
        sites = sites._replace(rally=sites.rally.where(jnp.arange(len(sites.queued)) == 0, order))
    state = state.replace(units=units, sites=sites).booked(minerals=config.STARTING_MINERALS)
    return orders.begun(state, jnp.asarray(starters[: scenario.movers]), order)
