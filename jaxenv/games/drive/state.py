"""A position in play, and the numbers that users tune."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import Params, State


class Boxes(NamedTuple):
    """Every object's place. Each field is `float32[object]`, and the players come first."""

    x: jax.Array
    y: jax.Array
    heading: jax.Array
    cos: jax.Array  # of the heading, which is too slow to work out for each pair of objects
    sin: jax.Array
    length: jax.Array
    width: jax.Array

    def local(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A vector as so far ahead and so far to the left."""
        return x * self.cos + y * self.sin, y * self.cos - x * self.sin


class Motion(NamedTuple):
    """Each field is `float32[player]`. The last three stay zero under the classic dynamics."""

    vx: jax.Array
    vy: jax.Array
    acceleration: jax.Array
    lateral_acceleration: jax.Array
    steering: jax.Array


class Record(NamedTuple):
    """What the metrics need of an episode so far. Each field is `[player]`."""

    goals_reached: jax.Array  # int32
    collision_steps: jax.Array  # int32
    offroad_steps: jax.Array  # int32
    aligned_steps: jax.Array  # int32; under the original's rules, 1 if the last step was
    blemished: jax.Array  # bool; it has had a contact that counts against its score
    speed_at_goal: jax.Array  # float32
    logged_return: jax.Array  # float32


class DriveState(State):
    """The scene itself stays in `params.levels`, as its entry `level`."""

    boxes: Boxes
    created: jax.Array  # bool[object]; not padding
    present: jax.Array  # bool[object]; created, and neither removed nor past the end of its log
    removed: jax.Array  # bool[object]; by a contact
    controlled: jax.Array  # bool[player]; the others are padding
    motion: Motion
    goal: jax.Array  # float32[2, player]
    contact: jax.Array  # int8[player]; a Contact
    lane_aligned: jax.Array  # bool[player]
    stopped: jax.Array  # bool[player]
    respawned: jax.Array  # bool[player]; and so a ghost, which neither sees nor touches other objects
    goal_spent: jax.Array  # bool[player]; arriving there does nothing any more
    observing: jax.Array  # bool[player]; still playing before the last step, and so given an observation
    record: Record

    @property
    def cars(self) -> Boxes:
        """The players' boxes."""
        return Boxes(*(column[..., : self.stopped.shape[-1]] for column in self.boxes))

    @property
    def driving(self) -> jax.Array:
        """`bool[player]`: controlled, and not removed."""
        return self.controlled & self.present[..., : self.stopped.shape[-1]]

    @property
    def solid(self) -> jax.Array:
        """`bool[object]`: present, and no ghost."""
        return self.present & ~self.widened(self.respawned)

    @property
    def speed(self) -> jax.Array:
        """`float32[player]`; negative in reverse."""
        (vx, vy, *_), cars = self.motion, self.cars
        return jnp.copysign(jnp.sqrt(vx * vx + vy * vy), cars.local(vx, vy)[0])

    @property
    def to_goal(self) -> jax.Array:
        """`float32[player]`; the distance."""
        dx, dy = self.goal[0] - self.cars.x, self.goal[1] - self.cars.y
        return jnp.sqrt(dx * dx + dy * dy)

    def widened(self, of_players: jax.Array) -> jax.Array:
        """`[player]` as `[object]`, with zeros for the others."""
        return jnp.pad(of_players, (0, len(self.present) - len(of_players)))

    def stopping(self, players: jax.Array) -> "DriveState":
        vx, vy = (jnp.where(players, 0, part) for part in self.motion[:2])
        return self.replace(stopped=self.stopped | players, motion=self.motion._replace(vx=vx, vy=vy))


class DriveParams(Params):
    """Each field is `float32[]`."""

    dt: jax.Array
    goal_radius: jax.Array
    goal_speed: jax.Array
    goal_target_distance: jax.Array
    reward_goal: jax.Array
    reward_goal_post_respawn: jax.Array
    reward_collision: jax.Array
    reward_offroad: jax.Array
    reward_progress: jax.Array

    limits = {  # noqa: RUF012
        "dt": (1e-4, 10),
        **dict.fromkeys(("goal_radius", "goal_speed", "goal_target_distance"), (0, 1e9)),
        **dict.fromkeys(("reward_goal", "reward_goal_post_respawn", "reward_progress"), (-1e9, 1e9)),
        **dict.fromkeys(("reward_collision", "reward_offroad"), (-1e9, 1e9)),
    }
