"""Uncontrolled cars that keep to their logged routes, and brake for what their logs did not foresee.

Logs already avoid one another. So a car that is on time heeds only players and cars that are late, and
traffic that nobody disturbs is replayed exactly. A car that is late heeds everything, and never catches up.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.drive.config.constants import SAMPLE_SECONDS
from jaxenv.games.drive.config.vocabulary import Role
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.state import Boxes, DriveState, Reaction
from jaxenv.kit import materialize, trees

_BRAKING = 4.0  # m/s², for which it plans
_HARDEST_BRAKING = 8.0
_ACCELERATION = 2.0
_LEAST_GAP = 1.0  # metres
_CHORDS = 4  # the straight pieces in which it looks along its route


def on_time(objects: int) -> Reaction:
    """At the start of an episode."""
    return Reaction(progress=jnp.zeros(objects, jnp.float32), pace=jnp.ones(objects, jnp.float32))


@jax.named_scope("react")
def react(state: DriveState, level: Level) -> Reaction:
    """How far along its log each object is after the next step."""
    assert state.reaction is not None
    assert level.travelled is not None
    progress, pace = state.reaction
    travelled = along_logs(level.travelled, progress)
    log_speed = jnp.maximum((along_logs(level.travelled, progress + 1) - travelled) / SAMPLE_SECONDS, 1e-3)
    speed = pace * log_speed
    most_speed = jnp.minimum(
        _safe_speeds(state, level, travelled, log_speed), speed + _ACCELERATION * SAMPLE_SECONDS
    )
    most_speed = jnp.maximum(most_speed, speed - _HARDEST_BRAKING * SAMPLE_SECONDS)
    is_held_up = (level.role == Role.REACTING) & state.present & (most_speed < log_speed)
    pace = jnp.where(is_held_up, most_speed / log_speed, 1)
    return Reaction(progress + pace, pace)


def along_logs(values: jax.Array | np.ndarray, progress: jax.Array, *, are_angles: bool = False) -> jax.Array:
    """`values`, which are `[step, object]`, between two steps. `progress` is `float32[..., object]`."""
    before, after = (at_steps(values, rounded(progress)) for rounded in (jnp.floor, jnp.ceil))
    change = (after - before + np.pi) % (2 * np.pi) - np.pi if are_angles else after - before
    return before + (progress % 1) * change


def at_steps(values: jax.Array | np.ndarray, steps: jax.Array) -> jax.Array:
    """`values`, which are `[step, object]`, at each object's own step."""
    steps = jnp.minimum(steps.astype(jnp.int32), len(values) - 1)
    return jnp.asarray(values)[steps, np.arange(values.shape[1], dtype=np.int32)]


def _safe_speeds(state: DriveState, level: Level, travelled: jax.Array, log_speed: jax.Array) -> jax.Array:
    """`float32[object]`: the speed from which each can still brake for what is on its route."""
    assert state.reaction is not None
    boxes = state.boxes
    chord = (log_speed**2 / (2 * _BRAKING) + log_speed * SAMPLE_SECONDS + _LEAST_GAP + boxes.length) / _CHORDS
    from_car = np.arange(_CHORDS + 1, dtype=np.float32)[:, None] * chord  # [point, object]
    progress = _progress_at(level, travelled + from_car).at[0].set(state.reaction.progress)
    x, y = (along_logs(level.poses[:, axis], progress) for axis in (0, 1))
    dx, dy = jnp.diff(x, axis=0), jnp.diff(y, axis=0)
    length = jnp.hypot(dx, dy)
    has_direction, divisor = length > 0.1, jnp.maximum(length, 0.1)
    chords = Boxes(x[:-1], y[:-1], length, dx / divisor, dy / divisor, length, boxes.width + 0 * length)

    # From here on, arrays are [chord, object, what may be in its way].
    chords, has_direction, from_car = trees.index(
        materialize((chords, has_direction, from_car[:-1])), (slice(None), slice(None), None)
    )
    ahead, aside = chords.local(boxes.x - chords.x, boxes.y - chords.y)
    cos, sin = chords.local(boxes.cos, boxes.sin)
    nose = boxes.length[:, None] / 2
    room = ahead - nose - (boxes.length * abs(cos) + boxes.width * abs(sin)) / 2
    is_in_corridor = 2 * abs(aside) < chords.width + boxes.length * abs(sin) + boxes.width * abs(cos)
    is_on_chord = has_direction & is_in_corridor & (ahead > 0) & (room < chords.length)
    gap = from_car + room - _LEAST_GAP - log_speed[:, None] * SAMPLE_SECONDS * state.reaction.pace[:, None]
    its_speed = jnp.maximum(state.object_speeds * cos, 0)
    speeds = jnp.sqrt(jnp.maximum(its_speed**2 + 2 * _BRAKING * gap, 0))

    is_late = state.reaction.progress < state.steps
    is_unforeseen = is_late[:, None] | is_late | state.widened(state.controlled)
    is_heeded = is_unforeseen & state.solid & ~np.eye(len(is_late), dtype=bool)
    return jnp.where(is_on_chord & is_heeded, speeds, jnp.inf).min(axis=(0, 2))


def _progress_at(level: Level, distance: jax.Array) -> jax.Array:
    """Where along its log each object has travelled so far. `distance` is `float32[point, object]`."""
    assert level.travelled is not None
    step = (level.travelled[:, None] <= distance).sum(axis=0) - 1
    before, after = at_steps(level.travelled, step), at_steps(level.travelled, step + 1)
    return step + jnp.minimum((distance - before) / jnp.maximum(after - before, 1e-6), 1)
