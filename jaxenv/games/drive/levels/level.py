"""A scene as the game plays it: who is in it and in what role, and its roads."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from jaxenv.games.drive.config.constants import SAMPLES
from jaxenv.games.drive.levels.roads import Array, Roads, Scalar
from jaxenv.games.drive.levels.scene import Scene


class LogCapacity(NamedTuple):
    """How much a scene has logged, or the most that the scenes of a data set have."""

    objects: int = 1
    samples: int = SAMPLES
    lights: int = 0

    @classmethod
    def of(cls, scene: Scene) -> Self:
        """What one scene needs."""
        return cls(len(scene.objects), max(scene.samples, SAMPLES), len(scene.lights))

    @classmethod
    def holding(cls, capacities: Sequence[Sequence[int]]) -> Self:
        """The least capacity that each of these fits."""
        return cls(*np.max(capacities, axis=0).tolist())


class LightLog(NamedTuple):
    """A level's traffic lights."""

    lines: Array
    """`float32[4, light]`. The middle of each stop line, and the cosine and sine of its traffic's heading."""

    colour: Array
    """`int8[step, light]`. A `Colour`."""

    forbids: Array
    """`bool[step, light]`. It is red, and no other light at its stop line lets a car pass."""


class Level(NamedTuple):
    """One scene, padded to the game's shapes. Positions are in metres from the scene's centre.

    The controlled objects come first, and are the players. Logs start at the episode's first step.
    """

    centre: Array
    """`float32[2]`. Add it to a position to get the file's."""

    object_index: Array
    """`int32[object]`. Each object's index in the file, or -1 for padding."""

    role: Array
    """`int8[object]`. Each object's `Role`."""

    size: Array
    """`float32[2, object]`. The length and the width, as they are simulated."""

    start: Array
    """`float32[5, object]`. The first x, y and heading, and the heading's cosine and sine."""

    poses: Array
    """`float32[step, 3, object]`. The logged x, y and heading. The last step stands for all later ones."""

    logged: Array
    """`bool[step, object]`. For a player, its log has this sample; for another object, it is there."""

    velocity: Array
    """`float32[2, player]`. The velocity at the start, in m/s."""

    goal: Array
    """`float32[2, player]`. The x and y of the first goal."""

    roads: Roads
    """The map, sorted into a grid."""

    checksum: Scalar = np.uint32(0)
    """`uint32[]`. A checksum of the other fields, by which a state knows its own scene."""

    speeds: Array | None = None
    """`float32[step, object]`. The logged speed, negative in reverse. The original's physics has none."""

    obeys_lights: Array | None = None
    """`bool[player]`. It is no pedestrian. The original's physics has none."""

    lights: LightLog | None = None
    """The traffic lights. The original's physics has none."""

    travelled: Array | None = None
    """`float32[step, object]`. The metres along its log, if objects react."""
