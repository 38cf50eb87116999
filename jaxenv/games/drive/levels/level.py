"""A scene as the game plays it: who is in it and in what role, and its roads."""

from typing import NamedTuple

import numpy as np

from jaxenv.games.drive.levels.roads import Array, Roads, Scalar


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
    """`bool[step, object]`. The log has this sample. Elsewhere a controlled object's pose is filled in."""

    velocity: Array
    """`float32[2, player]`. The velocity at the start, in m/s."""

    goal: Array
    """`float32[2, player]`. The x and y of the first goal."""

    roads: Roads
    """The map, sorted into a grid."""

    checksum: Scalar = np.uint32(0)
    """`uint32[]`. A checksum of the fields above, by which a state knows its own scene."""
