"""The tables that list units. Each has a row for every row of the state, which is 0 where it shows none."""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import STATS, Alliance, Kind, Verb, columns, constants
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import mining
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, is_any, orders, widened
from jaxenv.games.sc2.state.geometry import length
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take


def _lookup(size: int, values: Mapping[int, int]) -> np.ndarray:
    return np.array([values.get(index, 0) for index in range(size)], np.int32)


# Orders are shown as ids of raw functions. To move or attack has the next id when its target is a unit.
_VERB_IDS = _lookup(
    len(Verb),
    {Verb.MOVE: 547, Verb.ATTACK: 4, Verb.PATROL: 551, Verb.HOLD: 543, Verb.GATHER: 359, Verb.RETURN: 362},
)
_MAKING_IDS = _lookup(
    len(Kind),
    {
        Kind.MARINE: 511,
        Kind.SCV: 520,
        Kind.COMMAND_CENTER: 187,
        Kind.ORBITAL_COMMAND: 394,
        Kind.SUPPLY_DEPOT: 222,
        Kind.REFINERY: 214,
        Kind.BARRACKS: 185,
        Kind.ENGINEERING_BAY: 191,
    },
)
_QUEUED_ORDERS_SHOWN = 3
_HALL_CARGO = 5
_WORKERS_PER_FIELD = 2
_WORKERS_PER_REFINERY = 3
_VISIBLE = 1  # PySC2's value of `display_type`
_NOT_CLOAKED = 3  # and of `cloak`

# The columns that are properties of `Traits` under the same name.
_TRAIT_COLUMNS = (
    "unit_type",
    "alliance",
    "health",
    "energy",
    "build_progress",
    "health_ratio",
    "energy_ratio",
    "owner",
    "order_length",
    "active",
)


def stacked(names: Sequence[str], values: Mapping[str, ArrayLike], shape: tuple[int, ...] = ()) -> jax.Array:
    """Named values as `int32[*shape, name]`, with zeros for the names that have none."""
    assert values.keys() <= set(names)
    entries = [jnp.broadcast_to(jnp.asarray(values.get(name, 0)).astype(jnp.int32), shape) for name in names]
    return jnp.stack(entries, axis=-1)


def selected_units(state: SC2State, _: Interface) -> jax.Array:
    """`int32[unit, column]`. The selected units, in the columns of PySC2's `multi_select`."""
    traits = Traits(state)
    values: dict[str, ArrayLike] = {
        "unit_type": traits.unit_type,
        "player_relative": traits.alliance,
        "health": traits.health,
        "energy": traits.energy,
        "build_progress": traits.build_progress % 100,
    }
    return traits.selected[:, None] * stacked(columns.SELECTION_COLUMNS, values, (traits.size,))


def feature_units(state: SC2State, interface: Interface) -> jax.Array:
    """`int32[unit, column]`. The visible units on the screen, in its pixels and without their tags."""
    screen = interface.screen(state)
    return _unit_rows(state, screen, screen, raw=False)


def raw_units(state: SC2State, interface: Interface) -> jax.Array:
    """`int32[unit, column]`. All visible units, in the pixels of the raw interface."""
    return _unit_rows(state, interface.screen(state), interface.raw_view(state), raw=True)


def _unit_rows(state: SC2State, screen: View, view: View, raw: bool) -> jax.Array:
    """The rows of `UNIT_COLUMNS`, with places and radii in the pixels of `view`."""
    units, movers = state.units, state.movers
    traits = Traits(state)
    on_screen = screen.discs(units).touch(0, screen.width - 1, 0, screen.height - 1)
    x, y = view.pixel(units.x, units.y)
    facing = widened(jnp.arctan2(movers.facing_y, movers.facing_x) % (2 * np.pi), traits.size)
    fixed_facing = jnp.where(traits.alliance == Alliance.SELF, 1.25 * np.pi, 1.5 * np.pi)
    values: dict[str, ArrayLike] = {
        **{name: getattr(traits, name) for name in _TRAIT_COLUMNS},
        **_order_ids(state, traits),
        **_economy_columns(state, traits),
        "display_type": _VISIBLE,
        "x": x,
        "y": y,
        "facing": jnp.where(np.arange(traits.size) < state.scenario.movers, facing, fixed_facing),
        "radius": take((STATS.drawn_radius * view.scale).astype(np.int32), units.kind),
        "cloak": _NOT_CLOAKED,
        "is_selected": units.selected,
        "weapon_cooldown": widened(jnp.maximum(movers.cooldown[: state.scenario.own], 0), traits.size),
        "tag": units.tag * raw,
        "is_on_screen": on_screen,
        "order_progress_0": 100 * traits.production,
    }
    listed = traits.visible & (on_screen | raw)
    return listed[:, None] * stacked(columns.UNIT_COLUMNS, values, (traits.size,))


def _order_ids(state: SC2State, traits: Traits) -> dict[str, jax.Array]:
    """The columns `order_id_*`: a mover's orders, or what a building has in its queue."""
    movers = state.movers
    planned = traits.of_sites("planned")
    site_kinds = jnp.where(planned > 0, planned, traits.kind)

    def id_of(order: Order) -> jax.Array:
        on_unit = is_any(order.verb, Verb.MOVE, Verb.ATTACK) & (order.target != NO_TAG)
        site, _ = state.find(order.target)
        built = take(_MAKING_IDS, take(site_kinds, site))
        ids = jnp.where(order.verb == Verb.BUILD, built, take(_VERB_IDS, order.verb) + on_unit)
        return widened(ids, traits.size)

    making = take(_MAKING_IDS[STATS.trains], traits.kind)
    making = jnp.where(traits.of_sites("morphing") > 0, _MAKING_IDS[Kind.ORBITAL_COMMAND], making)
    fights_by_itself = (movers.order.verb == Verb.IDLE) & (movers.foe != NO_TAG)
    shown = [movers.order.where(fights_by_itself, Order(Verb.ATTACK, target=movers.foe))]
    shown += [orders.upcoming(state, ahead) for ahead in range(_QUEUED_ORDERS_SHOWN)]
    return {
        f"order_id_{place}": (id_of(order) + making) * (traits.order_length > place)
        for place, order in enumerate(shown)
    }


def _economy_columns(state: SC2State, traits: Traits) -> dict[str, jax.Array]:
    """The columns about harvesters and resources. A miner counts towards its nearest command centre."""
    if state.sites is None:
        return {}
    units = state.units
    order = state.movers.order
    sites = state.scenario.sites
    target, exists = state.find(order.target)
    works = exists & is_any(order.verb, Verb.GATHER, Verb.RETURN) & (units.kind[: len(target)] == Kind.SCV)
    hall, _ = mining.nearest_hall(state)
    serves = jnp.where(take(units.kind, target) == Kind.REFINERY, target, hall)
    apart = length(units.x - units.x[sites, None], units.y - units.y[sites, None])
    fields_near = (apart <= constants.FIELD_SEARCH) & (units.kind[sites, None] == Kind.MINERAL_FIELD)
    contents = traits.of_sites("contents")
    has_gas = (units.kind == Kind.REFINERY) & (traits.build_progress == 100) & (contents > 0)
    ideal_miners = traits.is_hall * _WORKERS_PER_FIELD * fields_near.sum(axis=0)
    return {
        "assigned_harvesters": (works[:, None] & (serves[:, None] == np.arange(traits.size))).sum(axis=0),
        "ideal_harvesters": ideal_miners + has_gas * _WORKERS_PER_REFINERY,
        "cargo_space_max": _HALL_CARGO * (traits.is_hall & (units.kind == Kind.COMMAND_CENTER)),
        "mineral_contents": contents * (units.kind == Kind.MINERAL_FIELD),
        "vespene_contents": contents * (units.kind != Kind.MINERAL_FIELD),
    }
