"""What an agent sees: itself, the objects near it, and the road round its cell."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv import specs
from jaxenv.games.drive.config import Contact, Dynamics, Observation, Rules, columns
from jaxenv.games.drive.config.columns import FARTHEST, PLACE_SCALE, spec_of
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.observation.road_view import seen_segments
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import across_slots, materialize, on_accelerator, take, trees, update_cheaply, update_slots
from jaxenv.specs import PyTree

_PARTNER_RANGE = 50.0
_CPU_CHUNK, _CPU_ROWS = 512, 128  # agents whose lists, and whose whole rows, fit the cache


class _Agents(NamedTuple):
    """The players of all slots in one list. Each field is `[agent]`."""

    slot: Any
    player: Any
    scene: Any
    observing: Any
    is_ghost: Any
    cars: Boxes
    ego: list[jax.Array]


class _World(NamedTuple):
    """What there is to see."""

    pool: RoadPool
    places: tuple[jax.Array, jax.Array]  # float32[slot, object]; x is infinite for what is not shown
    objects: jax.Array  # float32[slot, 1 + object, 8]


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
        agents, world = self._listed(states, player_first), self._world(states, pool)

        def look(_: Any, chosen: jax.Array) -> Any:
            return self._seen(world, materialize(trees.index(agents, chosen)))

        nothing = trees.zeros_like(jax.eval_shape(look, None, agents.slot))
        seen = update_cheaply(agents.observing, look, nothing, _CPU_CHUNK)
        leading = states.observing.T.shape if player_first else states.observing.shape
        rows = materialize(self._rows(world, agents, *seen))
        return jax.tree.map(lambda spec, leaf: leaf.reshape(*leading, *spec.shape), self.spec, rows)

    def reobserve_batch(self, states: DriveState, pool: RoadPool, before: DriveState, obs: PyTree) -> PyTree:
        """Writes only the rows of those who observe, or did. An accelerator writes all, with no loop."""
        if on_accelerator():
            return self.observe_batch(states, pool)
        agents, world = self._listed(states, player_first=True), self._world(states, pool)

        def look(_: Any, chosen: jax.Array) -> PyTree:
            some = materialize(trees.index(agents, chosen))
            seen = tuple(jnp.where(some.observing[:, None], part, 0) for part in self._seen(world, some))
            return self._rows(world, some, *materialize(seen))

        rows = _shaped_like(jax.eval_shape(look, None, agents.slot), obs)
        changes = agents.observing | before.observing.T.ravel()
        return _shaped_like(obs, update_slots(changes, look, rows, _CPU_ROWS))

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

    def _listed(self, states: DriveState, player_first: bool) -> _Agents:
        slot, player = np.indices(states.observing.shape, np.int32)
        scene, ego = jnp.broadcast_to(states.level[:, None], slot.shape), jax.vmap(self._ego)(states)
        agents = _Agents(slot, player, scene, states.observing, states.respawned, states.cars, ego)
        return materialize(jax.tree.map(lambda leaf: (leaf.T if player_first else leaf).ravel(), agents))

    def _world(self, states: DriveState, pool: RoadPool) -> _World:
        # Under the original's rules, an agent that is Nowhere sees whatever else is.
        shown = states.present if self.rules == "sound" else states.created
        shown &= ~jax.vmap(DriveState.widened)(states, states.respawned)
        places = materialize((jnp.where(shown, states.boxes.x, jnp.inf), states.boxes.y))
        objects = jnp.stack([*jax.vmap(_object_columns)(states), jnp.ones_like(states.boxes.x)], axis=-1)
        return _World(pool, places, materialize(jnp.pad(objects, ((0, 0), (1, 0), (0, 0)))))

    def _seen(self, world: _World, agents: _Agents) -> tuple[jax.Array, jax.Array]:
        """Each agent's partners and segments, as rows of tables whose row 0 is zeros."""
        (x, y), car = materialize([take(column, agents.slot) for column in world.places]), agents.cars
        dx, dy = x - car.x[:, None], y - car.y[:, None]
        is_other = agents.player[:, None] != np.arange(self.max_objects, dtype=np.int32)
        visible = materialize((dx * dx + dy * dy <= _PARTNER_RANGE**2) & is_other & ~agents.is_ghost[:, None])
        return _packed(visible), seen_segments(world.pool, agents.scene, car.x, car.y, self.road_rows)

    def _rows(self, world: _World, agents: _Agents, partners: jax.Array, segments: jax.Array) -> PyTree:
        objects, first = lax.collapse(world.objects, 0, 2), agents.slot * world.objects.shape[1]
        partners = _in_own_frame(agents.cars, objects, first, partners[:, :-1])
        # As one piece, the road of "parts" gets a loop from the CPU's compiler that is four times as slow.
        pieces = jnp.array_split(segments, 2 if self.form == "parts" else 1, axis=1)
        first = take(world.pool.first.rows, agents.scene)
        road = [_in_own_frame(agents.cars, world.pool.tables.rows, first, piece) for piece in pieces]
        return self._joined(jnp.stack(agents.ego, axis=1), partners, road)

    def _joined(self, ego: jax.Array, partners: jax.Array, road: list[jax.Array]) -> PyTree:
        ego, partners, *road = (part.astype(self.dtype) for part in (ego, partners, *road))
        if self.form == "parts":
            return {"ego": ego, "partners": partners, "road": jnp.concatenate(road, axis=1)}
        if self.dynamics == "classic":
            return jnp.concatenate([ego[:, None], partners, *road], axis=1)
        # The ego is no row of seven, which takes a second pass.
        rows = materialize(jnp.concatenate([partners, *road], axis=1))
        return jnp.concatenate([ego, lax.collapse(rows, 1)], axis=1)


def _shaped_like(template: PyTree, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda like, leaf: leaf.reshape(like.shape), template, tree)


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
