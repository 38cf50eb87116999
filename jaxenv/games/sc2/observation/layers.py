"""The feature layers of the screen and the minimap."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.sc2.config import STATS, Kind
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import sight
from jaxenv.games.sc2.state import SC2State, Units
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import materialize, take, trees

DTYPE = np.int16
_FULL_COVER = 16  # in `unit_density_aa`


class Canvas:
    """One state in one view. Each unit is stamped on the pixels, and a layer reads the topmost's trait."""

    def __init__(self, state: SC2State, view: View, screen: View) -> None:
        self.state, self.view, self.screen, self.traits = state, view, screen, Traits(state)
        self.x, self.y = view.world(np.arange(view.width), np.arange(view.height))

    def _patches(self, units: Units, shown: jax.Array, margin: int = 0) -> Iterator[tuple[Any, ...]]:
        """For each block of slots: them, and `[place, slot]` pixels round each with their flat indices."""
        scenario, view, discs = self.state.scenario, self.view, self.view.discs(units)
        first_resource = scenario.sites.start + scenario.buildings
        blocks = {
            (0, scenario.movers): [Kind.MARINE, *scenario.enemies],
            (scenario.movers, first_resource): [Kind.COMMAND_CENTER],
            (first_resource, scenario.size): [*scenario.pickups, *(each[0] for each in scenario.resources)],
        }
        for (start, stop), kinds in blocks.items():
            if start < stop:
                block, side = slice(start, stop), view.diameters[kinds].max() + 2 * margin
                down, across = np.indices((side, side), np.int32).reshape(2, -1, 1) - margin
                column, row = discs.column[block] + across, discs.row[block] + down
                index = jnp.where(shown[block] & view.holds(column, row), row * view.width + column, -1)
                yield block, column, row, index

    def _stamps(self, units: Units, shown: jax.Array) -> tuple[jax.Array, np.ndarray]:
        """The flat index of each pixel that a unit fills, or -1, and the unit's slot."""
        indices, slots, discs = [], [], self.view.discs(units)
        for block, column, row, index in self._patches(units, shown):
            indices.append(jnp.where(trees.index(discs, block).cover(column, row), index, -1).ravel())
            slots.append(
                np.broadcast_to(np.arange(block.start, block.stop, dtype=np.int32), index.shape).ravel()
            )
        return jnp.concatenate(indices), np.concatenate(slots)

    def _flat(self, value: int, index: jax.Array) -> Any:
        return jnp.full(self.view.height * self.view.width, value, jnp.int32).at[index]

    def _sum(self, index: jax.Array, values: Any) -> jax.Array:
        return (
            self._flat(0, index)
            .add(values, mode="drop", wrap_negative_indices=False)
            .reshape(len(self.y), -1)
        )

    @cached_property
    def _unit_stamps(self) -> tuple[jax.Array, np.ndarray]:
        return self._stamps(self.state.units, self.traits.visible)

    @cached_property
    def topmost(self) -> jax.Array:
        """`[row, column]`: the lowest slot on each pixel, or one past the last."""
        index, slots = self._unit_stamps
        flat = self._flat(self.state.scenario.size, index).min(
            slots, mode="drop", wrap_negative_indices=False
        )
        return flat.reshape(len(self.y), -1)

    def trait(self, name: str) -> jax.Array:
        values = materialize(jnp.append(getattr(self.traits, name).astype(DTYPE), DTYPE(0)))
        return take(values, self.topmost)

    def density(self) -> jax.Array:
        return self._sum(self._unit_stamps[0], 1)

    def smooth_density(self) -> jax.Array:
        units, total = self.state.units, jnp.int32(0)
        u, v = self.view.project(units.x, units.y)
        radius = take(STATS.drawn_radius, units.kind) * self.view.scale
        for block, column, row, index in self._patches(units, self.traits.visible, margin=1):
            inside = radius[block] + 0.5 - jnp.hypot(column + 0.5 - u[block], row + 0.5 - v[block])
            cover = jnp.clip(inside, 0, jnp.minimum(np.pi * radius[block] ** 2, 1))
            total += self._sum(index, jnp.round(_FULL_COVER * cover).astype(jnp.int32))
        return jnp.minimum(total, 255)

    def placeholder(self) -> Any:
        planned = self.traits.of_sites("planned")
        return (
            self._sum(self._stamps(self.state.units._replace(kind=planned), planned != Kind.NONE)[0], 1) > 0
        )

    def visibility(self) -> jax.Array:
        return sight.visibility(self.state, self.x, self.y)

    def camera(self) -> Any:
        """From the pixel under the screen's top left corner, and as many as the screen is wide and high."""
        ratio = self.view.scale / self.screen.scale
        left, top = self.view.pixel(self.screen.left, self.screen.top)
        across, down = np.arange(self.view.width) - left, np.arange(self.view.height)[:, None] - top
        width, height = (max(round(side * ratio), 1) for side in self.screen[:2])
        return (across >= 0) & (across < width) & (down >= 0) & (down < height)

    def open_ground(self) -> jax.Array:
        scenario, units = self.state.scenario, trees.index(self.state.units, self.state.scenario.sites)
        area = scenario.area
        inside = (
            (self.x >= area.left)
            & (self.x < area.right)
            & ((self.y >= area.bottom) & (self.y < area.top))[:, None]
        )
        across = jnp.abs(self.x - units.x[:, None]) < take(STATS.width, units.kind)[:, None] / 2
        down = jnp.abs(self.y - units.y[:, None]) < take(STATS.height, units.kind)[:, None] / 2
        return inside & (down.T.astype(jnp.float32) @ across.astype(jnp.float32) == 0)


class Layer(NamedTuple):
    scale: int  # PySC2's: the largest value plus 1, which hit points may pass
    categorical: bool
    draw: Callable[[Canvas], Any] | None = None  # None for what no mini-game sets


def _trait(name: str) -> Callable[[Canvas], jax.Array]:
    return lambda canvas: canvas.trait(name)


SCREEN = {
    "height_map": Layer(256, False),
    "visibility_map": Layer(4, True, Canvas.visibility),
    "creep": Layer(2, True),
    "power": Layer(2, True),
    "player_id": Layer(17, True, _trait("owner")),
    "player_relative": Layer(5, True, _trait("alliance")),
    "unit_type": Layer(1962, True, _trait("unit_type")),
    "selected": Layer(2, True, _trait("selected")),
    "unit_hit_points": Layer(1600, False, _trait("health")),
    "unit_hit_points_ratio": Layer(256, False, _trait("health_ratio")),
    "unit_energy": Layer(1000, False, _trait("energy")),
    "unit_energy_ratio": Layer(256, False, _trait("energy_ratio")),
    "unit_shields": Layer(1000, False),
    "unit_shields_ratio": Layer(256, False),
    "unit_density": Layer(16, False, Canvas.density),
    "unit_density_aa": Layer(256, False, Canvas.smooth_density),
    "effects": Layer(16, True),
    "hallucinations": Layer(2, True),
    "cloaked": Layer(2, True),
    "blip": Layer(2, True),
    "buffs": Layer(290, True),
    "buff_duration": Layer(256, False),
    "active": Layer(2, True, _trait("active")),
    "build_progress": Layer(256, False, _trait("production_ratio")),
    "pathable": Layer(2, True, Canvas.open_ground),
    "buildable": Layer(2, True, Canvas.open_ground),
    "placeholder": Layer(2, True, Canvas.placeholder),
}
MINIMAP = {
    **{name: SCREEN[name] for name in ("height_map", "visibility_map", "creep")},
    "camera": Layer(2, True, Canvas.camera),
    **{name: SCREEN[name] for name in ("player_id", "player_relative", "selected", "unit_type")},
    "alerts": Layer(2, True),
    **{name: SCREEN[name] for name in ("pathable", "buildable")},
}
LAYERS = {"feature_screen": SCREEN, "feature_minimap": MINIMAP}


def drawn(canvas: Canvas, layers: list[Layer]) -> jax.Array:
    """`[layer, row, column]`."""
    shape = (canvas.view.height, canvas.view.width)
    return jnp.stack(
        [jnp.broadcast_to(each.draw(canvas) if each.draw else 0, shape).astype(DTYPE) for each in layers]
    )


def for_network(
    image: jax.Array, names: tuple[str, ...], layers: dict[str, Layer], kinds: frozenset[Kind]
) -> jax.Array:
    """`[..., layer, row, column]` as `[..., row, column, channel]`, with one for each category but 0."""
    categories = {
        "unit_type": STATS.unit_type[sorted(kinds)],
        "player_relative": np.unique(STATS.alliance[sorted(kinds)]),
        "player_id": np.array([1, 2, 16]),
        "visibility_map": np.array([1, 2]),
    }
    channels = []
    for index, name in enumerate(names):
        values, layer = image[..., index, :, :, None], layers[name]
        if layer.categorical:
            channels.append((values == categories.get(name, 1)).astype(jnp.float32))
        else:
            channels.append(jnp.log1p(values.astype(jnp.float32)) / np.float32(np.log(layer.scale)))
    return jnp.concatenate(channels, axis=-1)
