"""Between the world and the pixels of the screen, the minimap or the raw interface."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import MAP_SIZE, STATS
from jaxenv.games.sc2.config.scenarios import Area
from jaxenv.games.sc2.state import Units
from jaxenv.kit import take

WHOLE_MAP = Area(0, MAP_SIZE, 0, MAP_SIZE)


class View(NamedTuple):
    """A top view with square pixels, whose rows run downwards."""

    width: int
    height: int
    scale: float  # pixels for each world unit
    left: Any
    top: Any

    @classmethod
    def screen(cls, size: tuple[int, int], camera: jax.Array, camera_width: float) -> Self:
        scale = size[0] / camera_width
        return cls(*size, scale, camera[0] - camera_width / 2, camera[1] + size[1] / scale / 2)

    @classmethod
    def of_area(cls, size: tuple[int, int], area: Area) -> Self:
        """All of the area, in the top left corner if its shape is not the view's."""
        scale = min(size[0] / (area.right - area.left), size[1] / (area.top - area.bottom))
        return cls(*size, scale, area.left, area.top)

    def project(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (x - self.left) * self.scale, (self.top - y) * self.scale

    def pixel(self, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
        u, v = self.project(x, y)
        return jnp.floor(u).astype(jnp.int32), jnp.floor(v).astype(jnp.int32)

    def world(self, column: Any, row: Any) -> tuple[jax.Array, jax.Array]:
        """A pixel means its centre."""
        u, v = (jnp.asarray(each, jnp.float32) + 0.5 for each in (column, row))
        return self.left + u / self.scale, self.top - v / self.scale

    def holds(self, column: Any, row: Any) -> Any:
        return (column >= 0) & (column < self.width) & (row >= 0) & (row < self.height)

    @property
    def diameters(self) -> np.ndarray:
        """`int32[Kind]`: in pixels."""
        return np.maximum(np.floor(2 * STATS.drawn_radius.astype(float) * self.scale + 0.5), 1).astype(
            np.int32
        )

    def discs(self, units: Units) -> "Discs":
        diameter = take(self.diameters, units.kind)
        corner = (
            jnp.floor(each - diameter / 2 + 0.5).astype(jnp.int32) for each in self.project(units.x, units.y)
        )
        return Discs(diameter, *corner)


class Discs(NamedTuple):
    """A unit fills the pixels of its box whose centres lie in the box's circle."""

    diameter: jax.Array  # int32[unit]
    column: jax.Array  # int32[unit]; of the box's top left pixel
    row: jax.Array  # int32[unit]

    def cover(self, column: Any, row: Any) -> jax.Array:
        dx, dy = 2 * (column - self.column) + 1 - self.diameter, 2 * (row - self.row) + 1 - self.diameter
        return dx * dx + dy * dy <= self.diameter**2

    def touch(self, left: Any, right: Any, top: Any, bottom: Any) -> jax.Array:
        """Whether each box meets a rectangle of pixels, whose edges are part of it."""
        across = (self.column <= right) & (self.column + self.diameter > left)
        return across & (self.row <= bottom) & (self.row + self.diameter > top)
