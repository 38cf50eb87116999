"""The ball among the pistons, by sequential impulses with warm starting, as in Chipmunk.

Everything that the ball touches is immovable, so its mass cancels, and impulses here are for a unit of mass.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.pistonball.config import (
    BALL_RADIUS,
    HEAD_RADIUS,
    PISTON_WIDTH,
    SUBSTEP_SECONDS,
    WALL,
    WALL_RADIUS,
    screen_width,
)
from jaxenv.games.pistonball.state import Ball, Contacts
from jaxenv.kit import materialize, on_accelerator, take

T = TypeVar("T")

GRAVITY = 750  # pixels a second, each second
SURFACE_FRICTION = 0.64  # of the pistons and the walls

_NEAR_PISTONS = 4  # no other can reach the ball
_WALLS = np.array([-1, -2], np.int32)  # left and right; it never reaches the floor or the ceiling
_CANDIDATES = _NEAR_PISTONS + len(_WALLS)
_PASSES = 10  # of the solver over all contacts, in each substep
_PASSES_IN_A_KERNEL = 5
_REMEMBERED_SUBSTEPS = 3
_ALLOWED_OVERLAP = 0.1  # pixels
# The speed that corrects each pixel of overlap, so that a ten-thousandth of it is left after a second.
_PUSH_RATE = (1 - 0.0001**SUBSTEP_SECONDS) / SUBSTEP_SECONDS


class _Touch(NamedTuple):
    """How each candidate meets the ball, as `float32[candidate]`. All are zero for one that does not."""

    nx: jax.Array  # the normal, from the ball to the segment
    ny: jax.Array
    push_speed: jax.Array  # at which the ball is to be moved out of it


class _Motion(NamedTuple):
    vx: jax.Array
    vy: jax.Array
    rim_speed: jax.Array  # spin times radius


class _Impulse(NamedTuple):
    """What a contact does to the ball, for a unit of mass."""

    normal: jax.Array
    tangent: jax.Array


class _VelocitySolution(NamedTuple):
    """The carry of the passes that stop the ball."""

    motion: _Motion
    totals: list[_Impulse]  # of each candidate so far


class _PushSolution(NamedTuple):
    """The carry of the passes that push the ball out of what it overlaps."""

    vx: jax.Array
    vy: jax.Array
    totals: list[jax.Array]  # the impulse of each candidate so far


def no_contacts() -> Contacts:
    """The solver's memory at the start of an episode, in which every contact is forgotten."""
    zeros = jnp.zeros(_CANDIDATES, jnp.float32)
    ages = jnp.full(_CANDIDATES, _REMEMBERED_SUBSTEPS, jnp.int32)
    return Contacts(
        segment=jnp.zeros_like(ages), normal=zeros, tangent=zeros, age=ages, push=jnp.zeros(2, jnp.float32)
    )


@jax.named_scope("roll")
def roll(
    ball: Ball, contacts: Contacts, before: jax.Array, after: jax.Array, ball_friction: jax.Array
) -> tuple[Ball, Contacts]:
    """One step: from left to right, each piston jumps to its new place, and a substep follows.

    `before` and `after` are `float32[piston]`, the y of each head.
    """

    def after_piston(moved: jax.Array, carry: tuple[Ball, Contacts]) -> tuple[Ball, Contacts]:
        pistons = jnp.where(np.arange(len(before)) <= moved, after, before)
        return substep(*carry, pistons, ball_friction)

    return jax.lax.fori_loop(0, len(before), after_piston, (ball, contacts))


def substep(
    ball: Ball, contacts: Contacts, pistons: jax.Array, ball_friction: jax.Array
) -> tuple[Ball, Contacts]:
    """Move the ball for SUBSTEP_SECONDS, and then solve for its velocity among what it now touches."""
    x = ball.x + (ball.vx + contacts.push[0]) * SUBSTEP_SECONDS
    y = ball.y + (ball.vy + contacts.push[1]) * SUBSTEP_SECONDS
    segment, touches, touch = _find_contacts(x, y, pistons)
    normal, tangent, age = _recall(contacts, segment)

    # As in the original, a contact that lapsed starts from its old totals, without their being applied.
    warm = touches & (age == 0)
    motion = _Motion(ball.vx, ball.vy + GRAVITY * SUBSTEP_SECONDS, ball.spin * BALL_RADIUS)
    warm_start = _Impulse(jnp.where(warm, normal, 0), jnp.where(warm, tangent, 0))
    motion = _apply(motion, touch, warm_start, total=jnp.sum)
    totals = _Impulse(jnp.where(touches, normal, 0), jnp.where(touches, tangent, 0))
    motion, totals = _stop(motion, touch, totals, ball_friction * SURFACE_FRICTION)

    angle = ball.angle + ball.spin * SUBSTEP_SECONDS
    ball = Ball(x, y, motion.vx, motion.vy, angle, spin=motion.rim_speed / BALL_RADIUS)
    return ball, Contacts(
        segment=segment,
        normal=jnp.where(touches, totals.normal, normal),
        tangent=jnp.where(touches, totals.tangent, tangent),
        age=jnp.where(touches, 0, jnp.minimum(age + 1, _REMEMBERED_SUBSTEPS)),
        push=_push_out(touch),
    )


@jax.named_scope("find_contacts")
def _find_contacts(x: jax.Array, y: jax.Array, pistons: jax.Array) -> tuple[jax.Array, jax.Array, _Touch]:
    """Each candidate's segment, whether it touches a ball at `x` and `y`, and how.

    They are the nearest pistons from right to left, and then the walls. That order fits the original's best.
    """
    rightmost = jnp.floor((x - WALL) / PISTON_WIDTH + 1.5).astype(jnp.int32)
    near = jnp.maximum(rightmost, _NEAR_PISTONS - 1) - np.arange(_NEAR_PISTONS, dtype=np.int32)
    left_end = (WALL + HEAD_RADIUS + PISTON_WIDTH * near).astype(jnp.float32)
    head_x = jnp.clip(x, left_end, left_end + PISTON_WIDTH - 2 * HEAD_RADIUS)
    wall_x = np.array([WALL, screen_width(len(pistons)) - WALL], np.float32)

    dx = _with_walls(head_x, wall_x) - x
    dy = jnp.pad(take(pistons, near) - y, (0, len(_WALLS)))
    distance = jnp.maximum(jnp.sqrt(dx * dx + dy * dy), 1e-6)
    segment = _with_walls(near, _WALLS)
    overlap = BALL_RADIUS + jnp.where(segment < 0, WALL_RADIUS, HEAD_RADIUS) - distance
    touches = (overlap > 0) & (segment < len(pistons))
    touch = dx / distance, dy / distance, _PUSH_RATE * jnp.maximum(overlap - _ALLOWED_OVERLAP, 0)
    return segment, touches, _Touch(*(jnp.where(touches, each, 0) for each in touch))


def _with_walls(of_pistons: jax.Array, of_walls: np.ndarray) -> jax.Array:
    """Both, as `[candidate]`. On an accelerator a concatenation is a kernel of its own."""
    if not on_accelerator():
        return jnp.concatenate([of_pistons, of_walls])
    return jnp.pad(of_pistons, (0, len(_WALLS))) + np.pad(of_walls, (_NEAR_PISTONS, 0))


def _recall(contacts: Contacts, segment: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each segment's last totals and their age, or zeros and the greatest age if they are forgotten."""
    same = (segment[:, None] == contacts.segment) & (contacts.age < _REMEMBERED_SUBSTEPS)
    return (
        jnp.where(same, contacts.normal, 0).sum(axis=1),
        jnp.where(same, contacts.tangent, 0).sum(axis=1),
        jnp.where(same, contacts.age, _REMEMBERED_SUBSTEPS).min(axis=1),
    )


def _apply(
    motion: _Motion, touch: _Touch, impulse: _Impulse, total: Callable[[jax.Array], jax.Array] = lambda x: x
) -> _Motion:
    """The motion after one contact's impulse, or after those of all candidates if `total` sums them."""
    return _Motion(
        motion.vx - total(impulse.normal * touch.nx - impulse.tangent * touch.ny),
        motion.vy - total(impulse.normal * touch.ny + impulse.tangent * touch.nx),
        motion.rim_speed - 2 * total(impulse.tangent),  # a disc's inertia is half its squared radius
    )


def _solve(one_pass: Callable[[T], T], solution: T) -> T:
    """The solution after all passes over the contacts."""
    if not on_accelerator():
        return jax.lax.fori_loop(0, _PASSES, lambda _, solution: one_pass(solution), solution)
    # A loop would launch a kernel to copy each of its inputs. Unless they are cut into stages, XLA repeats
    # the passes for each of their readers, and takes minutes to compile them.
    for _ in range(_PASSES // _PASSES_IN_A_KERNEL):
        solution = materialize(solution)
        for _ in range(_PASSES_IN_A_KERNEL):
            solution = one_pass(solution)
    return materialize(solution)


def _each(touch: _Touch) -> list[_Touch]:
    """The candidates one by one, as scalars, because each one's impulse depends on those before it."""
    return [_Touch(*values) for values in zip(*touch, strict=True)]


@jax.named_scope("solve_velocity")
def _stop(motion: _Motion, touch: _Touch, totals: _Impulse, friction: jax.Array) -> tuple[_Motion, _Impulse]:
    """Stop the ball from entering what it touches, and from slipping on it as far as friction allows.

    `totals` are each candidate's impulses so far, and the new ones are returned.
    """
    contacts = _each(touch)

    def one_pass(solution: _VelocitySolution) -> _VelocitySolution:
        motion = solution.motion
        totals = []
        for contact, old in zip(contacts, solution.totals, strict=True):
            normal = jnp.maximum(old.normal + motion.vx * contact.nx + motion.vy * contact.ny, 0)
            slip = motion.vy * contact.nx - motion.vx * contact.ny + motion.rim_speed
            # An impulse changes the slip threefold: once by moving the ball, and twice by turning it.
            tangent = jnp.clip(old.tangent + slip / 3, -friction * normal, friction * normal)
            motion = _apply(motion, contact, _Impulse(normal - old.normal, tangent - old.tangent))
            totals.append(_Impulse(normal, tangent))
        return _VelocitySolution(motion, totals)

    start = _VelocitySolution(motion, [_Impulse(*values) for values in zip(*totals, strict=True)])
    solved = _solve(one_pass, start)
    return solved.motion, _Impulse(*map(jnp.stack, zip(*solved.totals, strict=True)))


@jax.named_scope("solve_overlap")
def _push_out(touch: _Touch) -> jax.Array:
    """The velocity that corrects the overlaps. It moves the ball once, and gives it no speed."""
    contacts = _each(touch)

    def one_pass(solution: _PushSolution) -> _PushSolution:
        vx, vy = solution.vx, solution.vy
        totals = []
        for contact, old in zip(contacts, solution.totals, strict=True):
            total = jnp.maximum(old + contact.push_speed + vx * contact.nx + vy * contact.ny, 0)
            vx = vx - (total - old) * contact.nx
            vy = vy - (total - old) * contact.ny
            totals.append(total)
        return _PushSolution(vx, vy, totals)

    zero = jnp.zeros_like(touch.nx[0])
    solved = _solve(one_pass, _PushSolution(zero, zero, [zero] * _CANDIDATES))
    return jnp.stack([solved.vx, solved.vy])
