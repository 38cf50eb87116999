"""What an agent sees: itself, the objects near it, and the road round its cell."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core import specs, trees
from jaxenv.core.grids import materialize, take
from jaxenv.core.slots import across_slots, chunk_for, update_slots
from jaxenv.core.specs import PyTree
from jaxenv.games.drive.config import (
    CELL,
    MAX_SIZE,
    MAX_SPAN,
    MAX_SPEED,
    MIN_LENGTH,
    Contact,
    Dynamics,
    Observation,
    RoadType,
    Rules,
)
from jaxenv.games.drive.dynamics import MOST_JERK_SPEED, MOST_STEERING, WHEELBASE_SHARE
from jaxenv.games.drive.levels import SHRINK
from jaxenv.games.drive.road_view import VIEW_RADIUS, seen_segments
from jaxenv.games.drive.roads import HALF_LENGTH_SCALE, PLACE_SCALE, ROAD_WIDTH, Roads
from jaxenv.games.drive.state import Boxes, DriveState

COLUMNS = 7  # of a partner's row, and of a segment's

_PARTNER_RANGE = 50.0
_GOAL_SCALE = 0.005
_SPEED_SCALE, _WIDTH_SCALE, _LENGTH_SCALE = 100, 15, 30
_FARTHEST = 1000.0  # a scaled place is held to this, which is 50 km or more, so that it has a true bound
_CPU_CHUNK = 512

# Each column's lowest, highest and usual value.
_ROUNDING = 1.001
_UNIT, _FLAG, _GOAL = (-_ROUNDING, _ROUNDING, 1), (0, 1, 1), (-_FARTHEST, _FARTHEST, 0.1)
_SPEED = (-_ROUNDING * MAX_SPEED / _SPEED_SCALE, _ROUNDING * MAX_SPEED / _SPEED_SCALE, 0.08)
_SIZE = (0, MAX_SIZE / _WIDTH_SCALE, 0.2), (0, MAX_SIZE / _LENGTH_SCALE, 0.2)
_SHARPEST = (
    MOST_JERK_SPEED**2 * np.tan(MOST_STEERING) / (WHEELBASE_SHARE * SHRINK * MIN_LENGTH) * _ROUNDING / 4
)
_JERK = (-0.18, 0.18, 0.1), (-0.34, 0.63, 0.3), (-_SHARPEST, _SHARPEST, 0.5)
_NEAR = (-_ROUNDING, _ROUNDING, 0.25)
_ROAD_REACH = (VIEW_RADIUS + 2) * CELL * PLACE_SCALE * np.sqrt(2)
_ROAD_PLACE = (-_ROAD_REACH, _ROAD_REACH, 0.2)
_PARTNER = (_NEAR, _NEAR, *_SIZE, _UNIT, _UNIT, _SPEED)
_SEGMENT = (
    *(_ROAD_PLACE, _ROAD_PLACE, (0, MAX_SPAN / HALF_LENGTH_SCALE, 0.08), (0, ROAD_WIDTH, 2 * ROAD_WIDTH)),
    *(_UNIT, _UNIT, (0, RoadType.EDGE, 1)),
)
_FAR = (-_FARTHEST, _FARTHEST, 1)


@dataclass(frozen=True)
class Observer:
    """The options that shape an observation."""

    form: Observation
    dtype: np.dtype
    dynamics: Dynamics
    rules: Rules
    partner_rows: int
    road_rows: int

    @property
    def spec(self) -> PyTree:
        ego = (_GOAL, _GOAL, _SPEED, *_SIZE, _FLAG, *_JERK * (self.dynamics == "jerk"), _FLAG)
        if self.form == "flat":
            return self._box((*ego, *_PARTNER * self.partner_rows, *_SEGMENT * self.road_rows))
        return {
            "ego": self._box(ego),
            "partners": self._box(_PARTNER, self.partner_rows),
            "road": self._box(_SEGMENT, self.road_rows),
        }

    @property
    def global_spec(self) -> specs.Box:
        columns = (_FAR, _FAR, *_PARTNER[2:], _FAR, _FAR, _FLAG, _FLAG, _FLAG)
        return self._box(columns, self.partner_rows + 1, shared=True)

    def observe(self, state: DriveState, pool: Roads) -> PyTree:
        def env_first(states: DriveState, pool: Roads) -> PyTree:
            return self._observe_slots(states, pool, player_first=False)

        return across_slots(env_first, state, pool)

    def observe_batch(self, states: DriveState, pool: Roads) -> PyTree:
        return self._observe_slots(states, pool, player_first=True)

    def global_observation(self, state: DriveState) -> jax.Array:
        """Each object in the scene's frame; then a player's goal, a 1, and its two flags."""
        is_player = state.observing
        own = (*state.goal * PLACE_SCALE, is_player, state.contact != Contact.NONE, state.respawned)
        players = [state.widened(jnp.where(is_player, column, 0)) for column in own]
        rows = jnp.stack([*_object_rows(state).T[:COLUMNS], *players], axis=1)
        return jnp.where(state.present[:, None], jnp.clip(rows, -_FARTHEST, _FARTHEST), 0).astype(self.dtype)

    def _box(self, columns: Any, *rows: int, shared: bool = False) -> specs.Box:
        low, high, typical = np.array(columns).T
        return specs.Box(low, high, (*rows, len(low)), self.dtype, shared=shared, typical=typical)

    def _observe_slots(self, states: DriveState, pool: Roads, player_first: bool) -> PyTree:
        """What each agent sees is listed first, for those who observe. One pass then writes every row.

        That pass is bound by memory, so it takes no longer over padding than filling in zeros would.
        """

        def in_order(leaf: jax.Array) -> jax.Array:
            return lax.collapse(leaf.swapaxes(0, 1) if player_first else leaf, 0, 2)

        slots, players = states.observing.shape
        slot, player = np.indices((slots, players), np.int32)
        scene = jnp.broadcast_to(states.scene[:, None], slot.shape)
        own = (
            states.observing,
            states.respawned,
            states.cars,
            slot,
            player,
            scene,
            jax.vmap(self._ego)(states),
        )
        observing, is_ghost, cars, slot, player, scene, ego = materialize(jax.tree.map(in_order, own))
        objects = materialize(jnp.pad(jax.vmap(_object_rows)(states), ((0, 0), (1, 0), (0, 0))))
        shown_x = materialize(jnp.where(jax.vmap(self._shown)(states), states.boxes.x, jnp.nan))

        def look(_: Any, chosen: jax.Array) -> tuple[jax.Array, jax.Array]:
            own = materialize(trees.index((slot, player, is_ghost, scene, cars.x, cars.y), chosen))
            return self._look(
                pool, materialize((take(shown_x, own[0]), take(states.boxes.y, own[0]))), *own[1:]
            )

        nothing = trees.zeros_like(jax.eval_shape(look, None, slot))
        partners, segments = update_slots(observing, look, nothing, chunk_for(len(slot), _CPU_CHUNK))
        x, y = cars.local(cars.x * PLACE_SCALE, cars.y * PLACE_SCALE)
        cars, slot, scene = materialize(
            (cars._replace(x=x, y=y), slot * objects.shape[1], scene * pool.rows.shape[1])
        )
        partners = _in_own_frame(cars, objects, slot, partners[:, :-1])
        # In two halves, or the CPU's compiler picks a loop for "parts" that is four times as slow.
        road = [
            _in_own_frame(cars, pool.rows, scene, half)
            for half in jnp.array_split(segments, 1 + (self.form == "parts"), axis=1)
        ]
        ego, partners, road = jax.tree.map(lambda leaf: leaf.astype(self.dtype), (ego, partners, road))

        obs: PyTree = {"ego": ego, "partners": partners, "road": jnp.concatenate(road, axis=1)}
        if self.form == "flat" and ego.shape[1] == COLUMNS:
            obs = jnp.concatenate([ego[:, None], partners, *road], axis=1)
        elif self.form == "flat":
            rows = materialize(jnp.concatenate([partners, *road], axis=1))
            obs = jnp.concatenate([ego, lax.collapse(rows, 1)], axis=1)
        obs = materialize(obs)
        leading = (players, slots) if player_first else (slots, players)
        return jax.tree.map(lambda spec, leaf: leaf.reshape(*leading, *spec.shape), self.spec, obs)

    def _ego(self, state: DriveState) -> jax.Array:
        cars, motion = state.cars, state.motion
        goal = cars.local(state.goal[0] - cars.x, state.goal[1] - cars.y)
        jerk = (
            motion.steering / np.pi,
            motion.acceleration / jnp.where(motion.acceleration < 0, 15, 4),
            motion.lateral_acceleration / 4,
        )
        columns = (
            *(jnp.clip(offset * _GOAL_SCALE, -_FARTHEST, _FARTHEST) for offset in goal),
            state.speed / _SPEED_SCALE,
            cars.width / _WIDTH_SCALE,
            cars.length / _LENGTH_SCALE,
            state.contact != Contact.NONE,
            *jerk * (self.dynamics == "jerk"),
            state.respawned,
        )
        return jnp.where(state.observing[:, None], jnp.stack(columns, axis=1, dtype=jnp.float32), 0)

    def _shown(self, state: DriveState) -> jax.Array:
        """`bool[object]`. Under the original's rules, an agent that is Nowhere sees whatever else is."""
        return (state.present if self.rules == "sound" else state.created) & ~state.widened(state.respawned)

    def _look(
        self, pool: Roads, others: Any, player: Any, is_ghost: Any, scene: Any, x: Any, y: Any
    ) -> tuple[jax.Array, jax.Array]:
        """The partners and segments that each agent sees. `others` are the x and y of its slot's objects."""
        dx, dy = others[0] - x[:, None], others[1] - y[:, None]
        is_other = player[:, None] != np.arange(dx.shape[1], dtype=np.int32)
        visible = (dx * dx + dy * dy <= _PARTNER_RANGE**2) & is_other & ~is_ghost[:, None]
        return _seen_partners(materialize(visible)), seen_segments(pool, scene, x, y, self.road_rows)


def _object_rows(state: DriveState) -> jax.Array:
    """`float32[object, 7]`, as partners' rows in the scene's frame. Only players show their speed."""
    boxes, speed = state.boxes, state.widened(state.speed) / _SPEED_SCALE
    sizes = boxes.width / _WIDTH_SCALE, boxes.length / _LENGTH_SCALE
    return jnp.stack(
        [
            boxes.x * PLACE_SCALE,
            boxes.y * PLACE_SCALE,
            *sizes,
            boxes.cos,
            boxes.sin,
            speed,
            jnp.ones_like(speed),
        ],
        axis=1,
    )


def _seen_partners(visible: jax.Array) -> jax.Array:
    """`int16[agent, object]`: one more than the index of each object that is visible, and then zeros."""
    row = np.arange(visible.shape[1], dtype=np.int16)
    index = so_far = jnp.zeros((len(visible), 1), jnp.int16)
    for column in row:
        so_far += visible[:, column, None]
        index += so_far <= row
    return jnp.where(row < so_far, index + 1, 0)


def _in_own_frame(cars: Boxes, tables: jax.Array, table: jax.Array, index: jax.Array) -> jax.Array:
    """`[car, row, 7]`: rows of each car's `table`, as it sees them. The cars' places are in their own frames.

    Columns 0 and 1 are a place, and 4 and 5 a direction. Column 7 is 1, except in a row of zeros.
    """
    rows = take(lax.collapse(tables, 0, 2), table[:, None] + index)
    car: Boxes = trees.index(cars, (slice(None), None, None))
    (x, y), exists = car.local(rows[..., 0:1], rows[..., 1:2]), rows[..., 7:]
    direction = car.local(rows[..., 4:5], rows[..., 5:6])
    columns = x - exists * car.x, y - exists * car.y, rows[..., 2:4], *direction, rows[..., 6:7]
    return jnp.concatenate(columns, axis=-1)
