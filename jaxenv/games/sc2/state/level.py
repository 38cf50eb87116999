"""A scenario as arrays, so that a pool of them shares one compiled program."""

from enum import IntEnum
from typing import Any, NamedTuple

import jax

WHEN_CLEARED = 0  # in place of the delay of a wave that waits for the board to be cleared


class Block(IntEnum):
    """The blocks of a state's rows, in their order."""

    OWN = 0
    ENEMIES = 1
    BUILDINGS = 2
    RESOURCES = 3
    PICKUPS = 4


class Groups(NamedTuple):
    """The groups of units that the start and the waves bring. Padding has a `number` of 0."""

    wave: Any
    """`int32[group]`. 0 for the start, and then the waves from 1."""

    block: Any
    """`int32[group]`. The `Block` whose free rows its units take."""

    kind: Any
    """`int32[group]`. Their `Kind`."""

    number: Any
    """`int32[group]`. How many there are."""

    per_column: Any
    """`int32[group]`. How many stand in each column of their formation, or 0 if they are scattered."""

    corners: Any
    """`float32[group, corner, 2]`. The rectangle in which they are scattered, or twice their centre."""

    attacks: Any
    """`bool[group]`. Whether they set out at once to attack towards `destination`."""

    destination: Any
    """`float32[group, 2]`. The x and y of that point."""

    contents: Any
    """`int32[group]`. The minerals or the vespene of a resource."""


class Points(NamedTuple):
    """What each event adds to each player's score."""

    kill: Any
    """`int32[player, Kind]`. An enemy dies."""

    loss: Any
    """`int32[player, Kind]`. An own unit or building dies."""

    collect: Any
    """`int32[player, Kind]`. The player takes a pickup."""

    make: Any
    """`int32[player, Kind]`. It finishes training a unit, or a building."""

    damage_dealt: Any
    """`int32[player]`. Its enemies lose a hit point."""

    damage_taken: Any
    """`int32[player]`. It loses a hit point."""

    minerals: Any
    """`int32[player]`. A worker delivers one mineral."""

    vespene: Any
    """`int32[player]`. A worker delivers one unit of vespene."""

    clear: Any
    """`int32[player]`. The last enemy or pickup on the board goes."""

    win: Any
    """`int32[player]`. It wins."""

    defeat: Any
    """`int32[player]`. It loses."""


class Level(NamedTuple):
    """One scenario, padded to its pool's capacity."""

    width: Any
    """`float32[]`. The board's width. Its bottom left corner is the world's origin."""

    height: Any
    """`float32[]`. The board's height."""

    loops: Any
    """`int32[]`. The timer, in game loops."""

    fog: Any
    """`bool[]`. Whether a player is shown only what its units see."""

    free_camera: Any
    """`bool[]`. Whether a player can move its camera."""

    cameras: Any
    """`float32[player, 2]`. The x and y of each screen's centre at the start."""

    selected: Any
    """`bool[]`. Whether each player starts with its units selected."""

    minerals: Any
    """`int32[]`. The stock at the start."""

    groups: Groups
    """`[group]`. Everything that appears."""

    delays: Any
    """`int32[wave]`. The loops from the wave before until this one, or `WHEN_CLEARED`."""

    num_waves: Any
    """`int32[]`. The waves that are not padding."""

    repeats: Any
    """`bool[]`. Whether the last wave comes again and again."""

    won_by_clearing: Any
    """`bool[]`. Whether a lone player wins once the board is cleared and no wave is left."""

    score_decides: Any
    """`bool[]`. Whether the higher score wins when the timer ends."""

    points: Points
    """How the score is kept."""


class Script(NamedTuple):
    """A level in play."""

    level: Level
    """A copy of it, so that the episode is the same whatever becomes of its pool."""

    waves_done: jax.Array
    """`int32[]`. The waves that will not come again."""

    last_wave_at: jax.Array
    """`int32[]`. The loop on which the latest wave came, or 0."""

    claims: jax.Array
    """`bool[player, pickup]`. Who reached a fading shard first."""

    is_decided: jax.Array
    """`bool[]`. Whether the game is over, with a winner or as a draw."""

    outcome: jax.Array
    """`int32[player]`. Once it is decided, 1 for a winner and -1 for a loser."""
