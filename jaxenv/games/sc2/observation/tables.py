"""The observations that are not images. A row of a list of units is a slot, and is 0 where it shows none."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2 import config
from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind, Verb, columns
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import mining, production, selection
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import NO_TAG, Order, SC2State, count, is_any, orders, widened
from jaxenv.games.sc2.state.geometry import length
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take


def _table(size: int, values: dict[Any, int]) -> np.ndarray:
    return np.array([values.get(index, 0) for index in range(size)], np.int32)


# Orders are shown as ids of raw functions.
_VERB_IDS = _table(
    len(Verb),
    {Verb.MOVE: 547, Verb.ATTACK: 4, Verb.PATROL: 551, Verb.HOLD: 543, Verb.GATHER: 359, Verb.RETURN: 362},
)
_MAKING_IDS = _table(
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
_IS_OWN, _IS_BUILDING = STATS.alliance == Alliance.SELF, STATS.width > 0
_IS_ARMY = np.isin(np.arange(len(Kind)), [Kind.MARINE, Kind.ZERGLING, Kind.BANELING, Kind.ROACH])
_IS_TECHNOLOGY = np.isin(np.arange(len(Kind)), [Kind.BARRACKS, Kind.ENGINEERING_BAY])
_CATEGORIES = np.array(
    [0 * _IS_ARMY, _IS_ARMY, ~_IS_ARMY & ~_IS_TECHNOLOGY, _IS_TECHNOLOGY, 0 * _IS_ARMY], np.int32
)
_HALL_CARGO, _WORKERS_PER_FIELD, _WORKERS_PER_REFINERY = 5, 2, 3


def _stacked(names: Sequence[str], values: dict[str, Any], shape: tuple[int, ...] = ()) -> jax.Array:
    assert values.keys() <= set(names)
    entries = [jnp.broadcast_to(jnp.asarray(values.get(name, 0)).astype(jnp.int32), shape) for name in names]
    return jnp.stack(entries, axis=-1)


def _census(kind: jax.Array, number: Any = 1) -> jax.Array:
    """`int32[Kind]`."""
    return jnp.where(kind == np.arange(len(Kind))[:, None], number, 0).sum(axis=1, dtype=jnp.int32)


def player(state: SC2State, _: Interface) -> jax.Array:
    army, workers = (production.supply_of(state, kind) for kind in (Kind.MARINE, Kind.SCV))
    values = {
        "player_id": 1,
        "minerals": state.ledger.minerals,
        "vespene": state.ledger.vespene,
        "food_used": army + workers,
        "food_cap": production.supply_cap(state),
        "food_army": army,
        "food_workers": workers,
        "idle_worker_count": count(selection.idle_workers(state)),
        "army_count": count(state.units.kind == Kind.MARINE),
    }
    return _stacked(columns.PLAYER_COLUMNS, values)


def _ever_finished(state: SC2State) -> jax.Array:
    """`int32[Kind]`: own units and buildings, lost ones included."""
    return _IS_OWN * (_census(state.units.kind, Traits(state).build_progress == 100) + state.ledger.lost)


def score_cumulative(state: SC2State, _: Interface) -> jax.Array:
    ledger, worth = state.ledger, STATS.minerals + STATS.vespene
    earned = config.STARTING_MINERALS + ledger.collected_minerals
    values = {
        "score": ledger.score,
        "idle_production_time": ledger.idle_production_loops // LOOPS_PER_SECOND,
        "idle_worker_time": ledger.idle_worker_loops // LOOPS_PER_SECOND,
        "total_value_units": _ever_finished(state) @ (worth * ~_IS_BUILDING),
        "total_value_structures": _ever_finished(state) @ (worth * _IS_BUILDING),
        "killed_value_units": ledger.lost @ (worth * ~_IS_OWN),
        "collected_minerals": ledger.collected_minerals,
        "collected_vespene": ledger.vespene,
        "collection_rate_minerals": ledger.income[0],
        "collection_rate_vespene": ledger.income[1],
        "spent_minerals": earned - ledger.minerals if state.scenario.has_economy else 0,
    }
    return _stacked(columns.SCORE_COLUMNS, values)


def score_by_category(state: SC2State, _: Interface) -> jax.Array:
    traits, lost = Traits(state), state.ledger.lost
    in_use = _IS_OWN * (
        _census(traits.kind) + _census(take(STATS.trains, traits.kind), traits.of_sites("training") > 0)
    )
    by_kind = {
        "food_used": in_use * STATS.supply,
        "killed_minerals": lost * ~_IS_OWN * STATS.minerals,
        "killed_vespene": lost * ~_IS_OWN * STATS.vespene,
        "lost_minerals": lost * _IS_OWN * STATS.minerals,
        "friendly_fire_minerals": lost * _IS_OWN * STATS.minerals * (not state.scenario.enemies),
        "used_minerals": in_use * STATS.minerals,
        "total_used_minerals": _ever_finished(state) * STATS.minerals,
    }
    return _stacked(columns.CATEGORY_ROWS, by_kind, (len(Kind),)).T @ _CATEGORIES.T


def score_by_vital(state: SC2State, _: Interface) -> jax.Array:
    values = {"total_damage_dealt": state.ledger.dealt, "total_damage_taken": state.ledger.taken}
    return _stacked(columns.VITAL_ROWS, values)[:, None] * np.array([1, 0, 0], np.int32)


def control_groups(state: SC2State, _: Interface) -> jax.Array:
    members = state.units.groups >> np.arange(10, dtype=np.int32)[:, None] & 1
    sizes = members.sum(axis=1, dtype=jnp.int32)
    return jnp.stack(
        [jnp.where(sizes > 0, Traits(state).unit_type[members.argmax(axis=1)], 0), sizes], axis=-1
    )


def selected_units(state: SC2State, _: Interface) -> jax.Array:
    traits = Traits(state)
    values = {
        "unit_type": traits.unit_type,
        "player_relative": traits.alliance,
        "health": traits.health,
        "energy": traits.energy,
        "build_progress": traits.build_progress % 100,
    }
    return traits.selected[:, None] * _stacked(columns.SELECTION_COLUMNS, values, (traits.size,))


def _order_ids(state: SC2State, traits: Traits) -> dict[str, jax.Array]:
    movers, site_kinds = (
        state.movers,
        jnp.where(traits.of_sites("planned") > 0, traits.of_sites("planned"), traits.kind),
    )

    def id_of(order: Order) -> jax.Array:
        on_unit = is_any(order.verb, Verb.MOVE, Verb.ATTACK) & (order.target != NO_TAG)
        built = take(_MAKING_IDS, take(site_kinds, state.find(order.target)[0]))
        return widened(
            jnp.where(order.verb == Verb.BUILD, built, take(_VERB_IDS, order.verb) + on_unit), traits.size
        )

    making = take(_MAKING_IDS[STATS.trains], traits.kind)
    making = jnp.where(traits.of_sites("morphing") > 0, _MAKING_IDS[Kind.ORBITAL_COMMAND], making)
    by_itself = (movers.order.verb == Verb.IDLE) & (movers.foe != NO_TAG)
    shown = [movers.order.where(by_itself, Order(Verb.ATTACK, target=movers.foe))]
    shown += [orders.upcoming(state, ahead) for ahead in range(3)]
    return {
        f"order_id_{place}": (id_of(order) + making) * (traits.order_length > place)
        for place, order in enumerate(shown)
    }


def _harvesters(state: SC2State, traits: Traits) -> dict[str, jax.Array]:
    if state.sites is None:
        return {}
    units, order, slots = state.units, state.movers.order, np.arange(traits.size)
    slot, exists = state.find(order.target)
    works = exists & is_any(order.verb, Verb.GATHER, Verb.RETURN) & (units.kind[: len(slot)] == Kind.SCV)
    serves = jnp.where(take(units.kind, slot) == Kind.REFINERY, slot, mining.nearest_hall(state)[0])
    near = length(
        units.x - units.x[state.scenario.sites, None], units.y - units.y[state.scenario.sites, None]
    )
    fields = (near <= config.FIELD_SEARCH) & (units.kind[state.scenario.sites, None] == Kind.MINERAL_FIELD)
    has_gas = (
        (units.kind == Kind.REFINERY) & (traits.build_progress == 100) & (traits.of_sites("contents") > 0)
    )
    return {
        "assigned_harvesters": (works[:, None] & (serves[:, None] == slots)).sum(axis=0),
        "ideal_harvesters": traits.is_hall * _WORKERS_PER_FIELD * fields.sum(axis=0)
        + has_gas * _WORKERS_PER_REFINERY,
        "cargo_space_max": _HALL_CARGO * (traits.is_hall & (units.kind == Kind.COMMAND_CENTER)),
        "mineral_contents": traits.of_sites("contents") * (units.kind == Kind.MINERAL_FIELD),
        "vespene_contents": traits.of_sites("contents") * (units.kind != Kind.MINERAL_FIELD),
    }


def _unit_rows(state: SC2State, screen: View, view: View, raw: bool) -> jax.Array:
    traits, units, movers = Traits(state), state.units, state.movers
    on_screen = screen.discs(units).touch(0, screen.width - 1, 0, screen.height - 1)
    x, y = view.pixel(units.x, units.y)
    facing = widened(jnp.arctan2(movers.facing_y, movers.facing_x) % (2 * np.pi), traits.size)
    at_rest = jnp.where(traits.alliance == Alliance.SELF, 1.25 * np.pi, 1.5 * np.pi)
    same = (
        "unit_type",
        "alliance",
        "health",
        "energy",
        "build_progress",
        "health_ratio",
        "energy_ratio",
        "owner",
    )
    values = {
        **{name: getattr(traits, name) for name in (*same, "order_length", "active")},
        **_order_ids(state, traits),
        **_harvesters(state, traits),
        "display_type": 1,
        "x": x,
        "y": y,
        "facing": jnp.where(np.arange(traits.size) < state.scenario.movers, facing, at_rest),
        "radius": take((STATS.drawn_radius * view.scale).astype(np.int32), units.kind),
        "cloak": 3,
        "is_selected": units.selected,
        "weapon_cooldown": widened(jnp.maximum(movers.cooldown[: state.scenario.own], 0), traits.size),
        "tag": units.tag * raw,
        "is_on_screen": on_screen,
        "order_progress_0": 100 * traits.production,
    }
    return (traits.visible & (on_screen | raw))[:, None] * _stacked(
        columns.UNIT_COLUMNS, values, (traits.size,)
    )


def feature_units(state: SC2State, interface: Interface) -> jax.Array:
    return _unit_rows(state, interface.screen(state), interface.screen(state), raw=False)


def raw_units(state: SC2State, interface: Interface) -> jax.Array:
    return _unit_rows(state, interface.screen(state), interface.world, raw=True)


def shapes(size: int) -> dict[str, tuple[int, ...]]:
    """Of each table, in a scenario with `size` slots."""
    return {
        "player": (len(columns.PLAYER_COLUMNS),),
        "game_loop": (1,),
        "score_cumulative": (len(columns.SCORE_COLUMNS),),
        "score_by_category": (len(columns.CATEGORY_ROWS), len(columns.CATEGORY_COLUMNS)),
        "score_by_vital": (len(columns.VITAL_ROWS), len(columns.VITAL_COLUMNS)),
        "control_groups": (10, 2),
        "selected_units": (size, len(columns.SELECTION_COLUMNS)),
        "feature_units": (size, len(columns.UNIT_COLUMNS)),
        "raw_units": (size, len(columns.UNIT_COLUMNS)),
        "camera_position": (2,),
    }


TABLES: dict[str, Callable[[SC2State, Interface], jax.Array]] = {
    "player": player,
    "game_loop": lambda state, _: state.loop[None],
    "score_cumulative": score_cumulative,
    "score_by_category": score_by_category,
    "score_by_vital": score_by_vital,
    "control_groups": control_groups,
    "selected_units": selected_units,
    "feature_units": feature_units,
    "raw_units": raw_units,
    "camera_position": lambda state, interface: jnp.stack(interface.world.pixel(*state.camera)),
}
