"""What an agent sees: itself, the objects near it, and the road round its cell."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.core import specs, trees
from jaxenv.core.grids import materialize, take
from jaxenv.core.slots import across_slots, chunk_for, update_slots
from jaxenv.core.specs import PyTree
from jaxenv.games.drive.config import Contact, Dynamics, Observation, Rules, columns
from jaxenv.games.drive.config.columns import FARTHEST, PLACE_SCALE, spec_of
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.observation.road_view import seen_segments
from jaxenv.games.drive.state import Boxes, DriveState

_PARTNER_RANGE = 50.0
_CPU_CHUNK = 512


class _Agents(NamedTuple):
    """The players of all slots in one list. Each field is `[agent]`."""

    slot: Any
    player: Any
    scene: Any
    is_ghost: Any
    cars: Boxes


@dataclass(frozen=True)
class Observer:
    """The options that shape an observation."""

    form: Observation
    dtype: np.dtype
    dynamics: Dynamics
    rules: Rules
    max_objects: int
    road_rows: int

    @property
    def spec(self) -> PyTree:
        ego, partner_rows = columns.EGO[self.dynamics], self.max_objects - 1
        if self.form == "flat":
            return spec_of(
                ego + columns.PARTNER * partner_rows + columns.SEGMENT * self.road_rows, self.dtype
            )
        return {
            "ego": spec_of(ego, self.dtype),
            "partners": spec_of(columns.PARTNER, self.dtype, partner_rows),
            "road": spec_of(columns.SEGMENT, self.dtype, self.road_rows),
        }

    @property
    def global_spec(self) -> specs.Box:
        return spec_of(columns.OBJECT, self.dtype, self.max_objects, shared=True)

    def observe(self, state: DriveState, pool: RoadPool) -> PyTree:
        return across_slots(partial(self.observe_batch, player_first=False), state, pool)

    def observe_batch(self, states: DriveState, pool: RoadPool, player_first: bool = True) -> PyTree:
        """What each agent sees is listed first, only for those who observe. One pass then writes every row.

        Padding has to be written in any case, and on a CPU zeros alone take two thirds as long as that pass.
        """

        def listed(leaf: jax.Array) -> jax.Array:
            return (leaf.T if player_first else leaf).ravel()

        slot, player = np.indices(states.observing.shape, np.int32)
        scene = jnp.broadcast_to(states.level[:, None], slot.shape)
        own = (
            _Agents(slot, player, scene, states.respawned, states.cars),
            states.observing,
            jax.vmap(self._ego)(states),
        )
        agents, observing, ego = materialize(jax.tree.map(listed, own))
        partners, segments = self._seen(states, pool, agents, observing)

        objects = jnp.stack([*jax.vmap(_object_columns)(states), jnp.ones_like(states.boxes.x)], axis=-1)
        objects = materialize(jnp.pad(objects, ((0, 0), (1, 0), (0, 0))))
        partners = _in_own_frame(
            agents.cars, lax.collapse(objects, 0, 2), agents.slot * objects.shape[1], partners[:, :-1]
        )
        # As one piece, the road of "parts" gets a loop from the CPU's compiler that is four times as slow.
        pieces = jnp.array_split(segments, 2 if self.form == "parts" else 1, axis=1)
        first = take(pool.first.rows, agents.scene)
        road = [_in_own_frame(agents.cars, pool.tables.rows, first, piece) for piece in pieces]

        obs = materialize(self._joined(jnp.stack(ego, axis=1), partners, road))
        leading = slot.T.shape if player_first else slot.shape
        return jax.tree.map(lambda spec, leaf: leaf.reshape(*leading, *spec.shape), self.spec, obs)

    def global_observation(self, state: DriveState) -> jax.Array:
        """Each object in the scene's frame; then a player's goal, a 1, and its two flags."""
        own = *state.goal * PLACE_SCALE, 1.0, state.contact != Contact.NONE, state.respawned
        of_players = [state.widened(jnp.where(state.controlled, column, False)) for column in own]
        rows = jnp.stack([*_object_columns(state), *of_players], axis=1, dtype=jnp.float32)
        return jnp.where(state.present[:, None], jnp.clip(rows, -FARTHEST, FARTHEST), 0).astype(self.dtype)

    def _ego(self, state: DriveState) -> list[jax.Array]:
        """Each column, as `float32[player]`."""
        cars, motion = state.cars, state.motion
        goal = cars.local(state.goal[0] - cars.x, state.goal[1] - cars.y)
        jerk = (
            motion.steering / np.pi,
            motion.acceleration / jnp.where(motion.acceleration < 0, 15, 4),
            motion.lateral_acceleration / 4,
        )
        values = (
            *(jnp.clip(offset * columns.GOAL_SCALE, -FARTHEST, FARTHEST) for offset in goal),
            state.speed / columns.SPEED_SCALE,
            cars.width / columns.WIDTH_SCALE,
            cars.length / columns.LENGTH_SCALE,
            state.contact != Contact.NONE,
            *(jerk if self.dynamics == "jerk" else ()),
            state.respawned,
        )
        return [jnp.where(state.observing, value.astype(jnp.float32), 0) for value in values]

    def _seen(self, states: DriveState, pool: RoadPool, agents: _Agents, observing: jax.Array) -> Any:
        """Each agent's partners and segments, as rows of tables whose row 0 is zeros."""
        # Under the original's rules, an agent that is Nowhere sees whatever else is.
        shown = states.present if self.rules == "sound" else states.created
        shown &= ~jax.vmap(DriveState.widened)(states, states.respawned)
        places = materialize((jnp.where(shown, states.boxes.x, jnp.inf), states.boxes.y))

        def look(_: Any, chosen: jax.Array) -> tuple[jax.Array, jax.Array]:
            slot, player, scene, is_ghost, car = materialize(trees.index(agents, chosen))
            x, y = materialize([take(column, slot) for column in places])
            dx, dy = x - car.x[:, None], y - car.y[:, None]
            is_other = player[:, None] != np.arange(self.max_objects, dtype=np.int32)
            visible = materialize((dx * dx + dy * dy <= _PARTNER_RANGE**2) & is_other & ~is_ghost[:, None])
            return _packed(visible), seen_segments(pool, scene, car.x, car.y, self.road_rows)

        nothing = trees.zeros_like(jax.eval_shape(look, None, agents.slot))
        return update_slots(observing, look, nothing, chunk_for(len(observing), _CPU_CHUNK))

    def _joined(self, ego: jax.Array, partners: jax.Array, road: list[jax.Array]) -> PyTree:
        ego, partners, *road = (part.astype(self.dtype) for part in (ego, partners, *road))
        if self.form == "parts":
            return {"ego": ego, "partners": partners, "road": jnp.concatenate(road, axis=1)}
        if self.dynamics == "classic":
            return jnp.concatenate([ego[:, None], partners, *road], axis=1)
        # The ego is no row of seven, which takes a second pass.
        rows = materialize(jnp.concatenate([partners, *road], axis=1))
        return jnp.concatenate([ego, lax.collapse(rows, 1)], axis=1)


def _object_columns(state: DriveState) -> list[jax.Array]:
    """A partner's columns for every object, in the scene's frame. Only players show their speed."""
    boxes = state.boxes
    place, speed = (
        (boxes.x * PLACE_SCALE, boxes.y * PLACE_SCALE),
        state.widened(state.speed) / columns.SPEED_SCALE,
    )
    return [
        *place,
        boxes.width / columns.WIDTH_SCALE,
        boxes.length / columns.LENGTH_SCALE,
        boxes.cos,
        boxes.sin,
        speed,
    ]


def _packed(visible: jax.Array) -> jax.Array:
    """`int16[agent, object]`: one more than the index of each object that is visible, and then zeros."""
    row = np.arange(visible.shape[1], dtype=np.int16)
    index = so_far = jnp.zeros((len(visible), 1), jnp.int16)
    for column in row:
        so_far += visible[:, column, None]
        index += so_far <= row
    return jnp.where(row < so_far, index + 1, 0)


def _in_own_frame(cars: Boxes, table: jax.Array, first: jax.Array, index: jax.Array) -> jax.Array:
    """`[car, row, 7]`: rows of `table`, counted from each car's `first`, as it sees them.

    Columns 0 and 1 are a place, and 4 and 5 a direction. Column 7 is 1, except in a row of zeros.
    """
    first, own_place = materialize((first, cars.local(cars.x * PLACE_SCALE, cars.y * PLACE_SCALE)))
    rows = take(table, first[:, None] + index)
    car, (own_x, own_y) = trees.index((cars, own_place), (slice(None), None, None))
    (x, y), exists = car.local(rows[..., 0:1], rows[..., 1:2]), rows[..., 7:]
    direction = car.local(rows[..., 4:5], rows[..., 5:6])
    return jnp.concatenate(
        [x - exists * own_x, y - exists * own_y, rows[..., 2:4], *direction, rows[..., 6:7]], axis=-1
    )
