"""What an agent sees: itself, the objects and lights near it, and the road round its cell."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.drive.config import columns
from jaxenv.games.drive.config.columns import FARTHEST, PLACE_SCALE
from jaxenv.games.drive.config.vocabulary import REWARDS, Colour, Contact, Physics, Rules
from jaxenv.games.drive.levels.pool import RoadPool
from jaxenv.games.drive.observation.layout import Layout
from jaxenv.games.drive.observation.nearest import RANGE, in_index_order, nearest_first, with_columns
from jaxenv.games.drive.observation.road_view import seen_segments
from jaxenv.games.drive.state import Boxes, DriveState
from jaxenv.kit import across_slots, materialize, on_accelerator, take, trees, update_cheaply, update_slots
from jaxenv.specs import PyTree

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

    partners: jax.Array  # int16[agent, partner row]; into its slot's objects
    segments: jax.Array  # int16 or int32[agent, road row]; into its scene's `rows`
    lights: jax.Array | None  # int16[agent, light row]; into its slot's lights


class _Things(NamedTuple):
    """The objects, or the lights, of all slots."""

    places: tuple[jax.Array, jax.Array]  # float32[slot, thing]; x is infinite for what is not shown
    table: jax.Array  # float32[slot, 1 + thing, 8]; zeros, then the rows that `_in_own_frame` takes

    @classmethod
    def of(cls, x: jax.Array, y: jax.Array, shown: jax.Array, columns: list[jax.Array]) -> Self:
        table = jnp.stack([*columns, jnp.ones_like(x)], axis=-1, dtype=jnp.float32)
        return cls((jnp.where(shown, x, jnp.inf), y), materialize(jnp.pad(table, ((0, 0), (1, 0), (0, 0)))))

    def squared_distances(self, agents: _Agents) -> jax.Array:
        """`float32[agent, thing]`."""
        x, y = (take(column, agents.slot) for column in self.places)
        dx, dy = x - agents.cars.x[:, None], y - agents.cars.y[:, None]
        return dx * dx + dy * dy

    def rows_for(self, agents: _Agents, listed: jax.Array) -> jax.Array:
        """`[agent, row, 7]`: what each agent has `listed`, as it sees it."""
        return _in_own_frame(
            agents.cars, lax.collapse(self.table, 0, 2), agents.slot * self.table.shape[1], listed
        )


class _World(NamedTuple):
    """What there is to see."""

    pool: RoadPool
    objects: _Things
    lights: _Things | None


@dataclass(frozen=True)
class Observer:
    """Builds observations. Its fields are the game's options that shape them."""

    layout: Layout
    rules: Rules
    physics: Physics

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
        if on_accelerator():  # or it would search the road again for each column of each row
            seen = materialize(seen)
        leading = states.observing.T.shape if player_first else states.observing.shape
        rows = materialize(self._rows(world, agents, seen))
        return jax.tree.map(lambda spec, leaf: leaf.reshape(*leading, *spec.shape), self.layout.spec, rows)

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
            return self._observations(world, trees.index(agents, chosen))

        rows = _shaped_like(jax.eval_shape(look, None, agents.slot), obs)
        changes = agents.observing | before.observing.T.ravel()
        return _shaped_like(obs, update_slots(changes, look, rows, _CPU_ROWS))

    @jax.named_scope("observe_players")
    def observe_players(
        self, states: DriveState, pool: RoadPool, player: jax.Array, slot: jax.Array
    ) -> PyTree:
        """The observations of the listed players alone, as `[row, ...]`."""
        agents = self._agents(states, player_first=False)
        listed = slot * states.observing.shape[1] + player
        world = self._world(states, pool)

        def look(_: PyTree, rows: jax.Array) -> PyTree:
            return self._observations(world, trees.index(agents, listed[rows]))

        blank = trees.zeros_like(jax.eval_shape(look, None, listed))
        rows = update_cheaply(jnp.ones(len(listed), bool), look, blank, _CPU_ROWS)
        return jax.tree.map(lambda spec, leaf: leaf.reshape(-1, *spec.shape), self.layout.spec, rows)

    @jax.named_scope("global_observation")
    def global_observation(self, state: DriveState) -> jax.Array:
        """`[object, 12]`: a partner's columns in the scene's frame; a player's goal, a 1 and two flags."""
        own = *state.goal * PLACE_SCALE, 1.0, state.contact != Contact.NONE, state.respawned
        of_players = [state.widened(jnp.where(state.controlled, column, False)) for column in own]
        rows = jnp.stack([*_object_columns(state), *of_players], axis=1, dtype=jnp.float32)
        rows = jnp.where(state.present[:, None], jnp.clip(rows, -FARTHEST, FARTHEST), 0)
        return with_columns(rows.T, self.layout.global_rows).T.astype(self.layout.dtype)

    def _ego(self, state: DriveState) -> list[jax.Array]:
        """The columns of what each player sees of itself, each as `float32[player]`."""
        cars = state.cars
        motion = state.motion
        weights = state.reward_weights or {}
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
            *(jerk if self.layout.dynamics == "jerk" else ()),
            state.respawned,
            *(jnp.clip(weights[name], -FARTHEST, FARTHEST) for name in REWARDS if self.layout.shows_rewards),
        )
        return [jnp.where(state.observing, value.astype(jnp.float32), 0) for value in values]

    def _agents(self, states: DriveState, player_first: bool) -> _Agents:
        slot, player = np.indices(states.observing.shape, np.int32)
        scene = jnp.broadcast_to(states.level[:, None], slot.shape)
        ego = jax.vmap(self._ego)(states)
        agents = _Agents(slot, player, scene, states.observing, states.respawned, states.cars, ego)
        return materialize(jax.tree.map(lambda leaf: (leaf.T if player_first else leaf).ravel(), agents))

    def _world(self, states: DriveState, pool: RoadPool) -> _World:
        shown = states.present
        if self.rules == "original":  # a removed agent is then at NOWHERE, and sees whatever else is
            shown = states.created if self.physics == "original" else shown | states.removed
        shown &= ~jax.vmap(DriveState.widened)(states, states.respawned)
        objects = _Things.of(states.boxes.x, states.boxes.y, shown, jax.vmap(_object_columns)(states))
        if not self.layout.light_rows:
            return _World(pool, objects, None)
        assert states.lights is not None
        lines, exists = states.lights.lines, states.lights.colour != Colour.NONE
        return _World(
            pool, objects, _Things.of(lines[:, 0], lines[:, 1], exists, jax.vmap(_light_columns)(states))
        )

    def _observations(self, world: _World, agents: _Agents) -> PyTree:
        """What these agents see, with zeros for those who do not observe."""
        seen = self._seen(world, agents)
        seen = jax.tree.map(lambda part: jnp.where(agents.observing[:, None], part, 0), seen)
        return self._rows(world, agents, materialize(seen))

    @jax.named_scope("find_visible")
    def _seen(self, world: _World, agents: _Agents) -> _Seen:
        layout, car = self.layout, agents.cars
        squared = world.objects.squared_distances(agents)
        is_other = agents.player[:, None] != np.arange(squared.shape[1], dtype=np.int32)
        visible = (squared <= RANGE**2) & is_other & ~agents.is_ghost[:, None]
        if self.physics == "sound":
            partners = nearest_first(squared, visible, layout.partner_rows)
        else:
            partners = in_index_order(materialize(visible), layout.partner_rows)
        lights = None
        if world.lights is not None:
            squared = world.lights.squared_distances(agents)
            lights = nearest_first(squared, squared <= RANGE**2, layout.light_rows)
        return _Seen(
            partners, seen_segments(world.pool, agents.scene, car.x, car.y, layout.road_rows), lights
        )

    @jax.named_scope("write_rows")
    def _rows(self, world: _World, agents: _Agents, seen: _Seen) -> PyTree:
        """The agents' observations."""
        dtype = self.layout.dtype
        ego = jnp.stack(agents.ego, axis=1).astype(dtype)
        partners = world.objects.rows_for(agents, seen.partners).astype(dtype)
        # As one piece, the road of "parts" gets a loop from the CPU's compiler that is four times as slow.
        pieces = jnp.array_split(seen.segments, 2 if self.layout.form == "parts" else 1, axis=1)
        table, first = world.pool.tables.rows, take(world.pool.first.rows, agents.scene)
        road = [_in_own_frame(agents.cars, table, first, piece).astype(dtype) for piece in pieces]
        lights = {}
        if world.lights is not None and seen.lights is not None:
            lights["lights"] = world.lights.rows_for(agents, seen.lights).astype(dtype)

        if self.layout.form == "parts":
            return {"ego": ego, "partners": partners, "road": jnp.concatenate(road, axis=1), **lights}
        if ego.shape[1] == partners.shape[2]:
            return jnp.concatenate([ego[:, None], partners, *road, *lights.values()], axis=1)
        # The ego is no row of seven, which takes a second pass.
        rows = materialize(jnp.concatenate([partners, *road, *lights.values()], axis=1))
        return jnp.concatenate([ego, lax.collapse(rows, 1)], axis=1)


def _shaped_like(template: PyTree, tree: PyTree) -> PyTree:
    return jax.tree.map(lambda like, leaf: leaf.reshape(like.shape), template, tree)


def _object_columns(state: DriveState) -> list[jax.Array]:
    """A partner's columns for every object, in the scene's frame."""
    boxes = state.boxes
    return [
        boxes.x * PLACE_SCALE,
        boxes.y * PLACE_SCALE,
        boxes.width / columns.WIDTH_SCALE,
        boxes.length / columns.LENGTH_SCALE,
        boxes.cos,
        boxes.sin,
        state.object_speeds / columns.SPEED_SCALE,
    ]


def _light_columns(state: DriveState) -> list[jax.Array]:
    """A light's columns for every light, in the scene's frame."""
    assert state.lights is not None
    (x, y, cos, sin), colour = state.lights
    red, amber, green = (colour == each for each in (Colour.RED, Colour.AMBER, Colour.GREEN))
    return [x * PLACE_SCALE, y * PLACE_SCALE, red, amber, cos, sin, green]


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
