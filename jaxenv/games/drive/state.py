"""A position in play, and the numbers that users tune."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv import Params, State
from jaxenv.kit import checked_like, is_traced


class Boxes(NamedTuple):
    """Every object's place and size. Each field is `float32[object]`, and the players come first."""

    x: jax.Array
    """The x of the centre, in metres from the scene's centre."""

    y: jax.Array
    """The y of the centre."""

    heading: jax.Array
    """Radians, anticlockwise from +x."""

    cos: jax.Array
    """The cosine of the heading, which is too slow to work out for each pair of objects."""

    sin: jax.Array
    """The sine of the heading."""

    length: jax.Array
    """Metres along the heading."""

    width: jax.Array
    """Metres across it."""

    def local(self, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """A vector of the scene's frame in each box's own: so far ahead, and so far to the left."""
        return x * self.cos + y * self.sin, y * self.cos - x * self.sin


class Motion(NamedTuple):
    """How the players move. Each field is `float32[player]`.

    The last three stay zero under the classic dynamics.
    """

    vx: jax.Array
    """The velocity along x, in m/s."""

    vy: jax.Array
    """The velocity along y, in m/s."""

    acceleration: jax.Array
    """The acceleration along the heading, in m/s²."""

    lateral_acceleration: jax.Array
    """The acceleration to the left, in m/s²."""

    steering: jax.Array
    """The wheels' angle to the left, in radians."""


class Lights(NamedTuple):
    """The traffic lights."""

    lines: jax.Array
    """`float32[4, light]`. The middle of each stop line, and the cosine and sine of its traffic's heading."""

    colour: jax.Array
    """`int8[light]`. The `Colour` that each shows."""


class Reaction(NamedTuple):
    """How far the objects that react have fallen behind their logs. Each field is `float32[object]`."""

    progress: jax.Array
    """The steps of its log that it has made good."""

    pace: jax.Array
    """Its speed over the logged one, from 0 to 1."""


class BesideLog(NamedTuple):
    """How an episode compares with the logged drivers and lights. Each field is `[player]`."""

    red_lights: jax.Array
    """`int32`. How many it has run."""

    compared_steps: jax.Array
    """`int32`. The steps, before any respawn, for which its log has a sample."""

    total_displacement: jax.Array
    """`float32`. The metres from those samples, summed."""

    last_displacement: jax.Array
    """`float32`. The metres from the last of them."""


class Record(NamedTuple):
    """What the metrics need to know of an episode so far."""

    goals_reached: jax.Array
    """`int32[player]`. An arrival after a respawn does not count."""

    collision_steps: jax.Array
    """`int32[player]`. The steps spent in a collision."""

    offroad_steps: jax.Array
    """`int32[player]`. The steps spent off-road."""

    aligned_steps: jax.Array
    """`int32[player]`. The steps aligned with a lane. The original's rules count only the last."""

    blemished: jax.Array
    """`bool[player]`. It has had a contact that counts against its score."""

    speed_at_goal: jax.Array
    """`float32[player]`. Its speed at its last arrival, in m/s."""

    logged_return: jax.Array
    """`float32[player]`. Its rewards' sum, which a goal may reset under the original's rules."""

    beside_log: BesideLog | None = None
    """The original's physics keeps none of this."""


class DriveState(State):
    """One episode of Drive. The scene itself stays in `params.levels`, as its entry `level`."""

    boxes: Boxes
    """Where every object is."""

    created: jax.Array
    """`bool[object]`. The object is not padding."""

    present: jax.Array
    """`bool[object]`. It was created, is within its log, and has not been removed."""

    removed: jax.Array
    """`bool[object]`. A contact has removed it."""

    controlled: jax.Array
    """`bool[player]`. The seat has a car. The others are padding."""

    motion: Motion
    """The players' velocities, accelerations and steering."""

    goal: jax.Array
    """`float32[2, player]`. The x and y of each player's present goal."""

    contact: jax.Array
    """`int8[player]`. The `Contact` that the last step found."""

    lane_aligned: jax.Array
    """`bool[player]`. The car is near a lane, and points along it."""

    stopped: jax.Array
    """`bool[player]`. A goal or a contact has stopped the car, and actions do not move it."""

    respawned: jax.Array
    """`bool[player]`. It has started again, as a ghost that neither sees nor touches other objects."""

    goal_spent: jax.Array
    """`bool[player]`. Arriving at the goal does nothing any more."""

    observing: jax.Array
    """`bool[player]`. It was still playing before the last step, and so is given an observation."""

    record: Record
    """What the metrics need to know of the episode so far."""

    logged_speeds: jax.Array | None = None
    """`float32[object]`. The speeds of those that follow their logs. The original's physics has none."""

    lights: Lights | None = None
    """The traffic lights. The original's physics has none."""

    reaction: Reaction | None = None
    """If `uncontrolled` is "react"."""

    reward_weights: dict[str, jax.Array] | None = None
    """`float32[player]` for each name in `reward_ranges`: what each car has drawn for this episode."""

    @property
    def cars(self) -> Boxes:
        """The players' boxes."""
        return Boxes(*(column[..., : self.stopped.shape[-1]] for column in self.boxes))

    @property
    def driving(self) -> jax.Array:
        """`bool[player]`. The car is controlled, and has not been removed."""
        return self.controlled & self.present[..., : self.stopped.shape[-1]]

    @property
    def solid(self) -> jax.Array:
        """`bool[object]`. The object is present and no ghost, so that others can hit it."""
        return self.present & ~self.widened(self.respawned)

    @property
    def speed(self) -> jax.Array:
        """`float32[player]`. The speed in m/s, which is negative in reverse."""
        vx, vy = self.motion.vx, self.motion.vy
        forward, _ = self.cars.local(vx, vy)
        return jnp.copysign(jnp.sqrt(vx * vx + vy * vy), forward)

    @property
    def object_speeds(self) -> jax.Array:
        """`float32[object]`. As `speed`. Under the original's physics, only players have one."""
        own = self.widened(self.speed)
        if self.logged_speeds is None:
            return own
        return jnp.where(self.widened(self.controlled), own, self.logged_speeds)

    @property
    def to_goal(self) -> jax.Array:
        """`float32[player]`. The distance to the goal, in metres."""
        dx, dy = self.goal[0] - self.cars.x, self.goal[1] - self.cars.y
        return jnp.sqrt(dx * dx + dy * dy)

    def widened(self, of_players: jax.Array) -> jax.Array:
        """A `[player]` array as `[object]`, with zeros for the objects that are not players."""
        return jnp.pad(of_players, (0, len(self.present) - len(of_players)))

    def stopping(self, players: jax.Array) -> "DriveState":
        """A copy in which the cars that `bool[player]` picks are stopped."""
        vx = jnp.where(players, 0, self.motion.vx)
        vy = jnp.where(players, 0, self.motion.vy)
        return self.replace(stopped=self.stopped | players, motion=self.motion._replace(vx=vx, vy=vy))


class DriveParams(Params):
    """The numbers that change without a recompile. Each number is `float32[]`."""

    dt: jax.Array
    """The seconds for which players move in a step. Logs advance one sample whatever it is."""

    goal_radius: jax.Array
    """A car must be nearer to its goal than so many metres to arrive."""

    goal_speed: jax.Array
    """A car may be at most so fast to arrive, in m/s."""

    goal_target_distance: jax.Array
    """How far off a new goal should be, in metres."""

    reward_goal: jax.Array
    """The reward for an arrival."""

    reward_goal_post_respawn: jax.Array
    """The reward for an arrival after a respawn."""

    reward_collision: jax.Array
    """The reward for each step in a collision."""

    reward_offroad: jax.Array
    """The reward for each step off-road."""

    reward_progress: jax.Array
    """The reward for each metre nearer to the goal, until a respawn."""

    reward_red_light: jax.Array
    """The reward for running a red light."""

    reward_ranges: dict[str, jax.Array]
    """`float32[2]` for each reward that cars draw: its lowest and its highest value."""

    limits = {  # noqa: RUF012
        "dt": (1e-4, 10),
        **dict.fromkeys(("goal_radius", "goal_speed", "goal_target_distance"), (0, 1e9)),
        **dict.fromkeys(("reward_goal", "reward_goal_post_respawn", "reward_progress"), (-1e9, 1e9)),
        **dict.fromkeys(("reward_collision", "reward_offroad", "reward_red_light"), (-1e9, 1e9)),
    }

    def checked(self, name: str, value: Any) -> Any:
        """A new value for a field, checked. `reward_ranges` keeps its names, which shape the state."""
        if name != "reward_ranges":
            return super().checked(name, value)
        ranges = dict(value) if isinstance(value, Mapping | list | tuple) else None
        if ranges is None or ranges.keys() != self.reward_ranges.keys():
            raise ValueError(f"params.reward_ranges needs a range for each of {sorted(self.reward_ranges)}")
        for reward, present in self.reward_ranges.items():
            what = f"params.reward_ranges[{reward!r}]"
            ends = ranges[reward] = checked_like(
                present, what, ranges[reward], self.limits[f"reward_{reward}"]
            )
            if not is_traced(ends) and ends[0] > ends[1]:
                raise ValueError(f"{what} must give its low end first, not {ends}")
        return ranges
