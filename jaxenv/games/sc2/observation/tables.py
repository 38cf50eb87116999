"""The observations that are not images: the player's totals and scores, and the list of all tables."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Kind, columns, constants
from jaxenv.games.sc2.config.enums import ARMY
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.observation.unit_tables import feature_units, raw_units, selected_units, stacked
from jaxenv.games.sc2.rules import production, selection
from jaxenv.games.sc2.rules.interface import Interface
from jaxenv.games.sc2.state import SC2State, count, sides
from jaxenv.kit import take

# These are `bool[Kind]`.
_IS_BUILDING = STATS.width > 0
_IS_ARMY = np.isin(np.arange(len(Kind)), list(ARMY))
_IS_TECHNOLOGY = np.isin(np.arange(len(Kind)), [Kind.BARRACKS, Kind.ENGINEERING_BAY])

# `[category, Kind]`: what counts under each of `CATEGORY_COLUMNS`.
_CATEGORIES = np.array(
    [0 * _IS_ARMY, _IS_ARMY, ~_IS_ARMY & ~_IS_TECHNOLOGY, _IS_TECHNOLOGY, 0 * _IS_ARMY], np.int32
)


def _census(kind: jax.Array, number: ArrayLike = 1) -> jax.Array:
    """`int32[Kind]`. The sum of `number` over the units of each kind."""
    return jnp.where(kind == np.arange(len(Kind))[:, None], number, 0).sum(axis=1, dtype=jnp.int32)


def player(state: SC2State, _: Interface) -> jax.Array:
    """The player's stocks and supply, in `PLAYER_COLUMNS`."""
    army = production.army_supply(state)
    workers = production.supply_of(state, Kind.SCV)
    values: dict[str, ArrayLike] = {
        "player_id": 1 + sides.seat(state),
        "minerals": state.ledger.minerals,
        "vespene": state.ledger.vespene,
        "food_used": army + workers,
        "food_cap": production.supply_cap(state),
        "food_army": army,
        "food_workers": workers,
        "idle_worker_count": count(selection.idle_workers(state)),
        "army_count": count(sides.army(state)),
    }
    return stacked(columns.PLAYER_COLUMNS, values)


def _ever_finished(state: SC2State) -> jax.Array:
    """`int32[Kind]`. The player's units and finished buildings, lost ones included."""
    is_finished = Traits(state).build_progress == 100
    return _census(state.units.kind, sides.owned(state) & is_finished) + sides.losses(state)


def score_cumulative(state: SC2State, _: Interface) -> jax.Array:
    """The score and the episode's totals, in `SCORE_COLUMNS`."""
    ledger = state.ledger
    worth = STATS.minerals + STATS.vespene
    at_start = constants.STARTING_MINERALS if state.script is None else state.script.level.minerals
    earned = at_start + ledger.collected_minerals
    values: dict[str, ArrayLike] = {
        "score": ledger.score,
        "idle_production_time": ledger.idle_production_loops // LOOPS_PER_SECOND,
        "idle_worker_time": ledger.idle_worker_loops // LOOPS_PER_SECOND,
        "total_value_units": _ever_finished(state) @ (worth * ~_IS_BUILDING),
        "total_value_structures": _ever_finished(state) @ (worth * _IS_BUILDING),
        "killed_value_units": sides.kills(state) @ worth,
        "collected_minerals": ledger.collected_minerals,
        "collected_vespene": ledger.vespene,
        "collection_rate_minerals": ledger.income[0],
        "collection_rate_vespene": ledger.income[1],
        "spent_minerals": earned - ledger.minerals if state.scenario.has_economy else 0,
    }
    return stacked(columns.SCORE_COLUMNS, values)


def score_by_category(state: SC2State, _: Interface) -> jax.Array:
    """What was killed, lost and used, in `CATEGORY_ROWS` and `CATEGORY_COLUMNS`."""
    traits = Traits(state)
    killed = sides.kills(state)
    lost = sides.losses(state)
    in_training = _census(take(STATS.trains, traits.kind), traits.of_sites("training") > 0)
    in_use = _census(traits.kind, sides.owned(state)) + in_training
    is_peaceful = not state.scenario.enemies  # so that every loss is to friendly fire
    by_kind = {
        "food_used": jnp.ceil(in_use * STATS.supply),
        "killed_minerals": killed * STATS.minerals,
        "killed_vespene": killed * STATS.vespene,
        "lost_minerals": lost * STATS.minerals,
        "lost_vespene": lost * STATS.vespene,
        "friendly_fire_minerals": lost * STATS.minerals * is_peaceful,
        "used_minerals": in_use * STATS.minerals,
        "used_vespene": in_use * STATS.vespene,
        "total_used_minerals": _ever_finished(state) * STATS.minerals,
        "total_used_vespene": _ever_finished(state) * STATS.vespene,
    }
    return stacked(columns.CATEGORY_ROWS, by_kind, (len(Kind),)).T @ _CATEGORIES.T


def score_by_vital(state: SC2State, _: Interface) -> jax.Array:
    """The damage so far, in `VITAL_ROWS` and `VITAL_COLUMNS`. All of it is to life, as none has shields."""
    values = {"total_damage_dealt": state.ledger.dealt, "total_damage_taken": state.ledger.taken}
    return stacked(columns.VITAL_ROWS, values)[:, None] * np.array([1, 0, 0], np.int32)


def control_groups(state: SC2State, _: Interface) -> jax.Array:
    """`int32[group, 2]`. The type of each group's first unit, and the group's size."""
    group = np.arange(constants.CONTROL_GROUPS, dtype=np.int32)[:, None]
    members = (state.units.groups >> group) & 1  # [group, unit], from each unit's bit for that group
    sizes = members.sum(axis=1, dtype=jnp.int32)
    first_type = jnp.where(sizes > 0, Traits(state).unit_type[members.argmax(axis=1)], 0)
    return jnp.stack([first_type, sizes], axis=-1)


def shapes(size: int) -> dict[str, tuple[int, ...]]:
    """The shape of each table, in a scenario whose units have `size` rows."""
    return {
        "player": (len(columns.PLAYER_COLUMNS),),
        "game_loop": (1,),
        "score_cumulative": (len(columns.SCORE_COLUMNS),),
        "score_by_category": (len(columns.CATEGORY_ROWS), len(columns.CATEGORY_COLUMNS)),
        "score_by_vital": (len(columns.VITAL_ROWS), len(columns.VITAL_COLUMNS)),
        "control_groups": (constants.CONTROL_GROUPS, 2),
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
    "camera_position": lambda state, interface: jnp.stack(interface.raw_view(state).pixel(*state.camera)),
}
