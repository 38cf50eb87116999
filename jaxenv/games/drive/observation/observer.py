"""What an agent sees: itself, the objects near it, and the road round its cell."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv import specs
from jaxenv.games.drive.config import columns
from jaxenv.games.drive.config.columns import FARTHEST, PLACE_SCALE, spec_of
from jaxenv.games.drive.config.vocabulary import Contact, Dynamics, Observation, Rules
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.observation.road_view import seen_segments
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import across_slots, materialize, on_accelerator, take, trees, update_cheaply, update_slots
from jaxenv.specs import PyTree

_PARTNER_RANGE = 50.0  # metres
_CPU_CHUNK = 512  # agents whose lists of what they see fit the cache
_CPU_ROWS = 128  # agents whose whole observations do


class _Agents(NamedTuple):
    """The players of all slots in one list. Each leaf is `[agent]`."""

    slot: jax.Array
    player: jax.Array
    scene: jax.Array
    observing: jax.Array
    is_ghost: jax.Array
    cars: Boxes
    ego: list[jax.Array]  # the columns of its observation of itself


class _Seen(NamedTuple):
    """What each agent sees, as indices into tables whose row 0 is zeros."""

    partners: jax.Array  # int16[agent, object]; into its slot's `objects`
    segments: jax.Array  # int16 or int32[agent, road row]; into its scene's `rows`


class _World(NamedTuple):
    """What there is to see."""

    pool: RoadPool
    places: tuple[jax.Array, jax.Array]  # float32[slot, object]; x is infinite for what is not shown
    objects: jax.Array  # float32[slot, 1 + object, 8]; zeros, then the rows that `_in_own_frame` takes


@dataclass(frozen=True)
class Observer:
    """Builds observations. Its fields are the game's options that shape them."""

    form: Observation
    dtype: np.dtype
    dynamics: Dynamics
    rules: Rules
    max_objects: int
    road_rows: int

    @property
    def spec(self) -> PyTree:
        """The spec of one player's observation."""
        ego = columns.EGO[self.dynamics]
        partner_rows = self.max_objects - 1
        if self.form == "flat":
            all_columns = ego + columns.PARTNER * partner_rows + columns.SEGMENT * self.road_rows
            return spec_of(all_columns, self.dtype)
        return {
            "ego": spec_of(ego, self.dtype),
            "partners": spec_of(columns.PARTNER, self.dtype, partner_rows),
            "road": spec_of(columns.SEGMENT, self.dtype, self.road_rows),
        }

    @property
    def global_spec(self) -> specs.Box:
        """The spec of `global_observation`."""
        return spec_of(columns.OBJECT, self.dtype, self.max_objects, shared=True)

    def observe(self, state: DriveState, pool: RoadPool) -> PyTree:
        """The observations of one state, as `[player, ...]`."""
        return across_slots(partial(self.observe_batch, player_first=False), state, pool)

    @jax.named_scope("observe")
    def observe_batch(self, states: DriveState, pool: RoadPool, player_first: bool = True) -> PyTree:
        """The observations of all slots, as `[player, slot, ...]` or else as `[slot, player, ...]`.

        What each agent sees is listed first, only for those who observe. One pass then writes every row.
        Padding has to be written in any case, and on a CPU zeros alone take two thirds as long as that pass.
        """
        agents = self._agents(states, player_first)
        world = self._world(states, pool)

        def look(_: _Seen | None, chosen: jax.Array) -> _Seen:
            return self._seen(world, trees.index(agents, chosen))

        nothing: _Seen = trees.zeros_like(jax.eval_shape(look, None, agents.slot))
        seen = update_cheaply(agents.observing, look, nothing, _CPU_CHUNK)
        leading = states.observing.T.shape if player_first else states.observing.shape
        rows = materialize(self._rows(world, agents, *seen))
        return jax.tree.map(lambda spec, leaf: leaf.reshape(*leading, *spec.shape), self.spec, rows)

    @jax.named_scope("reobserve")
    def reobserve_batch(self, states: DriveState, pool: RoadPool, before: DriveState, obs: PyTree) -> PyTree:
        """`observe_batch`, written over the `obs` of the states `before`.

        A CPU writes only the rows of those who observe, or did. An accelerator writes all, with no loop.
        """
        if on_accelerator():
            return self.observe_batch(states, pool)
        agents = self._agents(states, player_first=True)
        world = self._world(states, pool)

        def look(_: PyTree, chosen: jax.Array) -> PyTree:
            some = trees.index(agents, chosen)
            seen = tuple(jnp.where(some.observing[:, None], part, 0) for part in self._seen(world, some))
            return self._rows(world, some, *materialize(seen))

        rows = _shaped_like(jax.eval_shape(look, None, agents.slot), obs)
        changes = agents.observing | before.observing.T.ravel()
        return _shaped_like(obs, update_slots(changes, look, rows, _CPU_ROWS))

    @jax.named_scope("global_observation")
    def global_observation(self, state: DriveState) -> jax.Array:
        """`[object, 12]`: a partner's columns in the scene's frame; a player's goal, a 1 and two flags."""
        own = *state.goal * PLACE_SCALE, 1.0, state.contact != Contact.NONE, state.respawned
        of_players = [state.widened(jnp.where(state.controlled, column, False)) for column in own]
        rows = jnp.stack([*_object_columns(state), *of_players], axis=1, dtype=jnp.float32)
        return jnp.where(state.present[:, None], jnp.clip(rows, -FARTHEST, FARTHEST), 0).astype(self.dtype)

    def _ego(self, state: DriveState) -> list[jax.Array]:
        """The columns of what each player sees of itself, each as `float32[player]`."""
        cars = state.cars
        motion = state.motion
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

    def _agents(self, states: DriveState, player_first: bool) -> _Agents:
        slot, player = np.indices(states.observing.shape, np.int32)
        scene = jnp.broadcast_to(states.level[:, None], slot.shape)
        ego = jax.vmap(self._ego)(states)
        agents = _Agents(slot, player, scene, states.observing, states.respawned, states.cars, ego)
        return materialize(jax.tree.map(lambda leaf: (leaf.T if player_first else leaf).ravel(), agents))

    def _world(self, states: DriveState, pool: RoadPool) -> _World:
        # Under the original's rules, a removed agent is at NOWHERE, and sees whatever else is.
        shown = states.present if self.rules == "sound" else states.created
        shown &= ~jax.vmap(DriveState.widened)(states, states.respawned)
        places = (jnp.where(shown, states.boxes.x, jnp.inf), states.boxes.y)
        objects = jnp.stack([*jax.vmap(_object_columns)(states), jnp.ones_like(states.boxes.x)], axis=-1)
        return _World(pool, places, materialize(jnp.pad(objects, ((0, 0), (1, 0), (0, 0)))))

    @jax.named_scope("find_visible")
    def _seen(self, world: _World, agents: _Agents) -> _Seen:
        car = agents.cars
        x, y = (take(column, agents.slot) for column in world.places)
        dx, dy = x - car.x[:, None], y - car.y[:, None]
        is_near = dx * dx + dy * dy <= _PARTNER_RANGE**2
        is_other = agents.player[:, None] != np.arange(self.max_objects, dtype=np.int32)
        visible = materialize(is_near & is_other & ~agents.is_ghost[:, None])
        return _Seen(
            partners=_visible_first(visible),
            segments=seen_segments(world.pool, agents.scene, car.x, car.y, self.road_rows),
        )

    @jax.named_scope("write_rows")
    def _rows(self, world: _World, agents: _Agents, partners: jax.Array, segments: jax.Array) -> PyTree:
        """The agents' observations, from the two lists of a `_Seen`."""
        objects = lax.collapse(world.objects, 0, 2)
        first_object = agents.slot * world.objects.shape[1]
        # No agent sees itself, so the list's last entry is always empty.
        partner_rows = _in_own_frame(agents.cars, objects, first_object, partners[:, :-1])
        # As one piece, the road of "parts" gets a loop from the CPU's compiler that is four times as slow.
        pieces = jnp.array_split(segments, 2 if self.form == "parts" else 1, axis=1)
        first_segment = take(world.pool.first.rows, agents.scene)
        road = [_in_own_frame(agents.cars, world.pool.tables.rows, first_segment, piece) for piece in pieces]
        return self._joined(jnp.stack(agents.ego, axis=1), partner_rows, road)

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
    return [
        boxes.x * PLACE_SCALE,
        boxes.y * PLACE_SCALE,
        boxes.width / columns.WIDTH_SCALE,
        boxes.length / columns.LENGTH_SCALE,
        boxes.cos,
        boxes.sin,
        state.widened(state.speed) / columns.SPEED_SCALE,
    ]


def _visible_first(visible: jax.Array) -> jax.Array:
    """`int16[agent, object]`: one more than the index of each object that is visible, and then zeros.

    The index of the visible object in row `r` is the number of columns up to which at most `r` are visible.
    Counting those needs neither a sort nor a scatter.
    """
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
    # Once for each car, and not again for each of its rows.
    first, own_place = materialize((first, cars.local(cars.x * PLACE_SCALE, cars.y * PLACE_SCALE)))
    rows = take(table, first[:, None] + index)
    car, (own_x, own_y) = trees.index((cars, own_place), (slice(None), None, None))
    x, y = car.local(rows[..., 0:1], rows[..., 1:2])
    exists = rows[..., 7:]
    direction = car.local(rows[..., 4:5], rows[..., 5:6])
    return jnp.concatenate(
        [x - exists * own_x, y - exists * own_y, rows[..., 2:4], *direction, rows[..., 6:7]], axis=-1
    )
