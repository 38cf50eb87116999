"""A position in play, and the numbers that users tune."""

from typing import ClassVar, NamedTuple

import jax

from jaxenv import Params, State


class Ball(NamedTuple):
    """Every field is `float32[]`."""

    x: jax.Array
    y: jax.Array
    vx: jax.Array
    vy: jax.Array
    angle: jax.Array  # radians, clockwise on the screen
    spin: jax.Array  # radians a second


class Contacts(NamedTuple):
    """What the solver remembers between substeps. Impulses are for a unit of mass."""

    segment: jax.Array  # int32[candidate]; a piston's index, or below zero for a wall
    normal: jax.Array  # float32[candidate]; the total impulse when it last touched
    tangent: jax.Array  # float32[candidate]
    age: jax.Array  # int32[candidate]; substeps since then
    push: jax.Array  # float32[2]; the velocity that corrects overlaps, for the next substep only


class PistonballState(State):
    ball: Ball
    pistons: jax.Array  # float32[piston]; each head's y
    contacts: Contacts
    distance: jax.Array  # float32[]; from the ball's left edge to the left wall, at the start


class PistonballParams(Params):
    time_penalty: jax.Array  # float32[]
    ball_friction: jax.Array  # float32[]

    limits: ClassVar = {"time_penalty": (-1e9, 1e9), "ball_friction": (0, 1e9)}
