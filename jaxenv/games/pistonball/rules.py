"""The ball among the pistons, by sequential impulses with warm starting, as in Chipmunk.

Everything that the ball touches is immovable, so its mass cancels, and impulses here are for a unit of mass.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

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

GRAVITY = 750
SURFACE_FRICTION = 0.64

_NEAR_PISTONS = 4  # no other can reach the ball
_WALLS = np.array([-1, -2], np.int32)  # left and right; it never reaches the floor or the ceiling
_CANDIDATES = _NEAR_PISTONS + len(_WALLS)
_PASSES = 10
_PASSES_IN_A_KERNEL = 5
_REMEMBERED_SUBSTEPS = 3
_ALLOWED_OVERLAP = 0.1
_PUSH_RATE = (1 - 0.0001**SUBSTEP_SECONDS) / SUBSTEP_SECONDS


class _Touch(NamedTuple):
    """Of each candidate, `float32[candidate]`. All are zero for one that does not touch."""

    nx: jax.Array  # the normal, from the ball to the segment
    ny: jax.Array
    push_speed: jax.Array


class _Motion(NamedTuple):
    vx: jax.Array
    vy: jax.Array
    rim_speed: jax.Array  # spin times radius


def no_contacts() -> Contacts:
    zeros, ages = jnp.zeros(_CANDIDATES, jnp.float32), jnp.full(_CANDIDATES, _REMEMBERED_SUBSTEPS, jnp.int32)
    return Contacts(jnp.zeros_like(ages), zeros, zeros, ages, jnp.zeros(2, jnp.float32))


def roll(
    ball: Ball, contacts: Contacts, before: jax.Array, after: jax.Array, ball_friction: jax.Array
) -> tuple[Ball, Contacts]:
    """One step: from left to right, each piston jumps from `before` to `after`, and a substep follows."""

    def after_piston(moved: jax.Array, carry: tuple[Ball, Contacts]) -> tuple[Ball, Contacts]:
        pistons = jnp.where(np.arange(len(before)) <= moved, after, before)
        return substep(*carry, pistons, ball_friction)

    return jax.lax.fori_loop(0, len(before), after_piston, (ball, contacts))


def substep(
    ball: Ball, contacts: Contacts, pistons: jax.Array, ball_friction: jax.Array
) -> tuple[Ball, Contacts]:
    x = ball.x + (ball.vx + contacts.push[0]) * SUBSTEP_SECONDS
    y = ball.y + (ball.vy + contacts.push[1]) * SUBSTEP_SECONDS
    segment, touches, touch = _find_contacts(x, y, pistons)
    normal, tangent, age = _recall(contacts, segment)

    # As in the original, a contact that lapsed starts from its old totals, without their being applied.
    warm = touches & (age == 0)
    motion = _Motion(ball.vx, ball.vy + GRAVITY * SUBSTEP_SECONDS, ball.spin * BALL_RADIUS)
    motion = _apply(motion, touch, jnp.where(warm, normal, 0), jnp.where(warm, tangent, 0), jnp.sum)
    totals = jnp.where(touches, normal, 0), jnp.where(touches, tangent, 0)
    motion, new_normal, new_tangent = _stop(motion, touch, *totals, ball_friction * SURFACE_FRICTION)

    angle = ball.angle + ball.spin * SUBSTEP_SECONDS
    return Ball(x, y, motion.vx, motion.vy, angle, motion.rim_speed / BALL_RADIUS), Contacts(
        segment=segment,
        normal=jnp.where(touches, new_normal, normal),
        tangent=jnp.where(touches, new_tangent, tangent),
        age=jnp.where(touches, 0, jnp.minimum(age + 1, _REMEMBERED_SUBSTEPS)),
        push=_push_out(touch),
    )


def _find_contacts(x: jax.Array, y: jax.Array, pistons: jax.Array) -> tuple[jax.Array, jax.Array, _Touch]:
    """The nearest pistons from right to left, then the walls. That order fits the original's best."""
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


def _apply(motion: _Motion, touch: _Touch, normal: Any, tangent: Any, total: Any = lambda x: x) -> _Motion:
    return _Motion(
        motion.vx - total(normal * touch.nx - tangent * touch.ny),
        motion.vy - total(normal * touch.ny + tangent * touch.nx),
        motion.rim_speed - 2 * total(tangent),  # a disc's inertia is half its squared radius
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
    return [_Touch(*values) for values in zip(*touch, strict=True)]


def _stop(
    motion: _Motion, touch: _Touch, normal: jax.Array, tangent: jax.Array, friction: jax.Array
) -> tuple[_Motion, jax.Array, jax.Array]:
    """Stop the ball from entering what it touches, and from slipping on it as far as friction allows."""
    contacts = _each(touch)

    def one_pass(solution: Any) -> Any:
        motion, old_totals = solution
        totals = []
        for each, (old_normal, old_tangent) in zip(contacts, old_totals, strict=True):
            normal = jnp.maximum(old_normal + motion.vx * each.nx + motion.vy * each.ny, 0)
            slip = motion.vy * each.nx - motion.vx * each.ny + motion.rim_speed
            tangent = jnp.clip(old_tangent + slip / 3, -friction * normal, friction * normal)
            motion = _apply(motion, each, normal - old_normal, tangent - old_tangent)
            totals.append((normal, tangent))
        return motion, totals

    motion, totals = _solve(one_pass, (motion, list(zip(normal, tangent, strict=True))))
    normal, tangent = map(jnp.stack, zip(*totals, strict=True))
    return motion, normal, tangent


def _push_out(touch: _Touch) -> jax.Array:
    """The velocity that corrects the overlaps. It moves the ball once, and gives it no speed."""
    contacts, zero = _each(touch), jnp.zeros_like(touch.nx[0])

    def one_pass(solution: Any) -> Any:
        ux, uy, old_totals = solution
        totals = []
        for each, old in zip(contacts, old_totals, strict=True):
            total = jnp.maximum(old + each.push_speed + ux * each.nx + uy * each.ny, 0)
            ux, uy = ux - (total - old) * each.nx, uy - (total - old) * each.ny
            totals.append(total)
        return ux, uy, totals

    ux, uy, _ = _solve(one_pass, (zero, zero, [zero] * _CANDIDATES))
    return jnp.stack([ux, uy])
