"""Between the world and the pixels of the screen, the minimap or the raw interface."""

from typing import NamedTuple, Self, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import MAP_SIZE, STATS
from jaxenv.games.sc2.config.layout import Area
from jaxenv.games.sc2.state.units import Units
from jaxenv.kit import take

Coordinate: TypeAlias = jax.Array | float

WHOLE_MAP = Area(0, MAP_SIZE, 0, MAP_SIZE)


class View(NamedTuple):
    """A top view with square pixels, whose rows run downwards."""

    width: int
    """Its columns of pixels."""

    height: int
    """Its rows of pixels."""

    scale: float
    """The pixels for each world unit."""

    left: Coordinate
    """The world's x at its left edge. It is traced if the view follows the camera or a board."""

    top: Coordinate
    """The world's y at its top edge."""

    @property
    def size(self) -> tuple[int, int]:
        """Its width and height."""
        return self.width, self.height

    @classmethod
    def screen(cls, size: tuple[int, int], camera: jax.Array, camera_width: float) -> Self:
        """The view of `size` pixels that is centred on `camera` and is `camera_width` world units wide."""
        width, height = size
        scale = width / camera_width
        return cls(
            width, height, scale, left=camera[0] - camera_width / 2, top=camera[1] + height / scale / 2
        )

    @classmethod
    def of_area(cls, size: tuple[int, int], area: Area) -> Self:
        """The view of all of an area, which lies in the top left corner if its shape is not the view's."""
        width, height = size
        scale = min(width / (area.right - area.left), height / (area.top - area.bottom))
        return cls(width, height, scale, area.left, area.top)

    def centred_on(self, area: Area) -> Self:
        """The view of the same size and scale whose middle is that of `area`."""
        left = (area.left + area.right - self.width / self.scale) / 2
        return self._replace(left=left, top=(area.bottom + area.top + self.height / self.scale) / 2)

    def project(self, x: Coordinate, y: Coordinate) -> tuple[jax.Array, jax.Array]:
        """The column and row of each point of the world, with their fractions."""
        return jnp.asarray((x - self.left) * self.scale), jnp.asarray((self.top - y) * self.scale)

    def pixel(self, x: Coordinate, y: Coordinate) -> tuple[jax.Array, jax.Array]:
        """The column and row of the pixel on which each point of the world lies, even outside the view."""
        u, v = self.project(x, y)
        return jnp.floor(u).astype(jnp.int32), jnp.floor(v).astype(jnp.int32)

    def world(self, column: ArrayLike, row: ArrayLike) -> tuple[jax.Array, jax.Array]:
        """The x and y of each pixel's centre."""
        u, v = (jnp.asarray(each, jnp.float32) + 0.5 for each in (column, row))
        return self.left + u / self.scale, self.top - v / self.scale

    def holds(self, column: jax.Array, row: jax.Array) -> jax.Array:
        """Whether each pixel is inside the view."""
        return (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)

    @property
    def diameters(self) -> np.ndarray:
        """`int32[Kind]`. How many pixels wide each kind is drawn."""
        exact = 2 * STATS.drawn_radius.astype(float) * self.scale
        return np.maximum(np.floor(exact + 0.5), 1).astype(np.int32)

    def discs(self, units: Units) -> "Discs":
        """Where each unit is drawn."""
        diameter = take(self.diameters, units.kind)
        corner = (
            jnp.floor(each - diameter / 2 + 0.5).astype(jnp.int32) for each in self.project(units.x, units.y)
        )
        return Discs(diameter, *corner)


class Discs(NamedTuple):
    """A unit fills the pixels of its box whose centres lie in the box's circle."""

    diameter: jax.Array
    """`int32[unit]`. The side of its box, in pixels."""

    column: jax.Array
    """`int32[unit]`. The column of the box's top left pixel."""

    row: jax.Array
    """`int32[unit]`. The row of that pixel."""

    def cover(self, column: jax.Array, row: jax.Array) -> jax.Array:
        """Whether each disc fills a pixel. `column` and `row` broadcast against `[unit]`."""
        # In half pixels, the offsets between the two centres are whole numbers.
        dx = 2 * (column - self.column) + 1 - self.diameter
        dy = 2 * (row - self.row) + 1 - self.diameter
        return dx * dx + dy * dy <= self.diameter**2

    def touch(self, left: Coordinate, right: Coordinate, top: Coordinate, bottom: Coordinate) -> jax.Array:
        """Whether each box meets a rectangle of pixels, whose edges are part of it."""
        across = (self.column <= right) & (self.column + self.diameter > left)
        return across & (self.row <= bottom) & (self.row + self.diameter > top)
