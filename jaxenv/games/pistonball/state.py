"""A position in play, and the numbers that users tune."""

from typing import ClassVar, NamedTuple

import jax

from jaxenv import Params, State


class Ball(NamedTuple):
    """The ball, in the screen's frame: x grows to the right, and y downward. Every field is `float32[]`."""

    x: jax.Array
    """The x of its centre, in pixels."""

    y: jax.Array
    """The y of its centre, in pixels."""

    vx: jax.Array
    """Its velocity to the right, in pixels a second."""

    vy: jax.Array
    """Its velocity downward, in pixels a second."""

    angle: jax.Array
    """How far it has turned, in radians, clockwise on the screen."""

    spin: jax.Array
    """How fast it turns, in radians a second."""


class Contacts(NamedTuple):
    """What the solver remembers between substeps. Impulses are for a unit of mass.

    The candidates for a contact are the four nearest pistons and the two side walls.
    """

    segment: jax.Array
    """`int32[candidate]`. A piston's index, or -1 and -2 for the left and the right wall."""

    normal: jax.Array
    """`float32[candidate]`. The total impulse along the normal, when it last touched."""

    tangent: jax.Array
    """`float32[candidate]`. The total impulse of friction, likewise."""

    age: jax.Array
    """`int32[candidate]`. The substeps since it last touched, up to 3, at which it is forgotten."""

    push: jax.Array
    """`float32[2]`. The velocity that corrects overlaps, for the next substep only."""


class PistonballState(State):
    """One episode of Pistonball."""

    ball: Ball
    """Where the ball is, and how it moves."""

    pistons: jax.Array
    """`float32[piston]`. The y of each head, from 427 at the highest to 491 at the lowest."""

    contacts: Contacts
    """What the solver remembers of the last substeps."""

    distance: jax.Array
    """`float32[]`. The pixels from the ball's left edge to the left wall, at the start."""


class PistonballParams(Params):
    """The numbers that change without a recompile."""

    time_penalty: jax.Array
    """`float32[]`. It is added to the reward of every step on which the ball does not arrive."""

    ball_friction: jax.Array
    """`float32[]`. The ball's coefficient of friction, which is multiplied by the surfaces' 0.64."""

    limits: ClassVar = {"time_penalty": (-1e9, 1e9), "ball_friction": (0, 1e9)}
