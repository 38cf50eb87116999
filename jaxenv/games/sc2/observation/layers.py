"""The feature layers of the screen and the minimap."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from jaxenv.games.sc2.config import STATS, Kind
from jaxenv.games.sc2.config.enums import BUILDINGS
from jaxenv.games.sc2.observation.traits import Traits
from jaxenv.games.sc2.rules import sight
from jaxenv.games.sc2.state import SC2State, Units
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import materialize, materialize_on_cpu, take, trees

DTYPE = np.int16
_FULL_COVER = 16  # what a unit adds to a pixel of `unit_density_aa` that it covers wholly
_NOWHERE = -1  # in place of a pixel's flat index, which a scatter then drops

# A unit stamps its pixels with a *mark*: its index, and below that the traits that are drawn most often,
# which then need no lookup for each pixel. Each has its lowest bit and its number of bits here.
_IN_MARK = {"health_ratio": (0, 8), "selected": (8, 1), "alliance": (9, 3)}
_INDEX_SHIFT = 12


class _Patches(NamedTuple):
    """A square of pixels round each unit of one block."""

    block: slice  # of the units
    column: jax.Array  # int32[place, unit]
    row: jax.Array  # int32[place, unit]
    pixel: jax.Array  # int32[place, unit]; the flat index, or _NOWHERE if it or its unit is not shown


class _Stamps(NamedTuple):
    """A list of the pixels that units fill."""

    pixel: jax.Array  # int32[entry]; the flat index, or _NOWHERE
    mark: jax.Array  # int32[entry]; of the unit that fills it


class Canvas:
    """One state in one view. Each unit is stamped on the pixels, and a layer reads the topmost's trait.

    The public methods each draw a layer, as `[row, column]`.

    Args:
        state: What to draw.
        view: The screen or the minimap.
        screen: The screen, whose outline the minimap shows.
    """

    def __init__(self, state: SC2State, view: View, screen: View) -> None:
        self.state = state
        self.view = view
        self.screen = screen
        self.traits = Traits(state)
        self.x, self.y = view.world(np.arange(view.width), np.arange(view.height))

    def _patches(self, units: Units, shown: jax.Array, margin: int = 0) -> Iterator[_Patches]:
        """The patches of each block, just large enough for its largest kind and `margin` more pixels."""
        scenario = self.state.scenario
        view = self.view
        discs = view.discs(units)
        blocks = {
            (0, scenario.movers): scenario.own_kinds | scenario.enemy_kinds,
            (scenario.movers, scenario.first_resource): BUILDINGS,
            (scenario.first_resource, scenario.size): scenario.fixed_kinds - BUILDINGS,
        }
        for (start, stop), kinds in blocks.items():
            if start < stop:
                block = slice(start, stop)
                side = view.diameters[list(kinds)].max() + 2 * margin
                down, across = np.indices((side, side), np.int32).reshape(2, -1, 1) - margin
                column, row = discs.column[block] + across, discs.row[block] + down
                pixel = jnp.where(shown[block] & view.holds(column, row), row * view.width + column, _NOWHERE)
                yield _Patches(block, column, row, pixel)

    def _stamps(self, units: Units, shown: jax.Array, mark: jax.Array) -> _Stamps:
        discs = self.view.discs(units)
        pixels, marks = [], []
        for block, column, row, pixel in self._patches(units, shown):
            filled = trees.index(discs, block).cover(column, row)
            # Fused with the flattening, each entry would cost a division.
            stamps = materialize_on_cpu(
                (jnp.where(filled, pixel, _NOWHERE), jnp.broadcast_to(mark[block], pixel.shape))
            )
            pixels.append(stamps[0].ravel())
            marks.append(stamps[1].ravel())
        return _Stamps(jnp.concatenate(pixels), jnp.concatenate(marks))

    def _flat_image(self, value: int) -> jax.Array:
        return jnp.full(self.view.height * self.view.width, value, jnp.int32)

    def _sum(self, pixel: jax.Array, values: ArrayLike) -> jax.Array:
        """An image of `values`, added up at their flat indices."""
        flat = self._flat_image(0).at[pixel].add(values, mode="drop", wrap_negative_indices=False)
        return flat.reshape(self.view.height, -1)

    @cached_property
    def _unit_stamps(self) -> _Stamps:
        mark = jnp.arange(self.state.scenario.size, dtype=jnp.int32) << _INDEX_SHIFT
        for name, (shift, bits) in _IN_MARK.items():
            mark |= getattr(self.traits, name).astype(jnp.int32).clip(0, 2**bits - 1) << shift
        return self._stamps(self.state.units, self.traits.visible, materialize_on_cpu(mark))

    @cached_property
    def topmost(self) -> jax.Array:
        """The mark of the first unit on each pixel. Where there is none, its index is one past the last."""
        stamps = self._unit_stamps
        blank = self._flat_image(self.state.scenario.size << _INDEX_SHIFT)
        flat = blank.at[stamps.pixel].min(stamps.mark, mode="drop", wrap_negative_indices=False)
        return flat.reshape(self.view.height, -1)

    def trait(self, name: str) -> jax.Array:
        """That property of `Traits` for the topmost unit on each pixel, or 0."""
        if name in _IN_MARK:
            shift, bits = _IN_MARK[name]
            return (self.topmost >> shift) & (2**bits - 1)
        # Once for each unit, and not again for each pixel.
        values = materialize(jnp.append(getattr(self.traits, name).astype(DTYPE), DTYPE(0)))
        return take(values, self.topmost >> _INDEX_SHIFT)

    def density(self) -> jax.Array:
        """How many units fill each pixel."""
        return self._sum(self._unit_stamps.pixel, 1)

    def smooth_density(self) -> jax.Array:
        """The anti-aliased density: each unit adds the sixteenths of a pixel that it covers, up to 255."""
        units = self.state.units
        u, v = self.view.project(units.x, units.y)
        radius = take(STATS.drawn_radius, units.kind) * self.view.scale
        total = jnp.int32(0)
        for block, column, row, pixel in self._patches(units, self.traits.visible, margin=1):
            inside = radius[block] + 0.5 - jnp.hypot(column + 0.5 - u[block], row + 0.5 - v[block])
            cover = jnp.clip(inside, 0, jnp.minimum(np.pi * radius[block] ** 2, 1))
            total += self._sum(pixel, jnp.round(_FULL_COVER * cover).astype(jnp.int32))
        return jnp.minimum(total, 255)

    def placeholder(self) -> jax.Array:
        """Where a building is planned and not yet begun."""
        planned = self.traits.of_sites("planned")
        stamps = self._stamps(self.state.units._replace(kind=planned), planned != Kind.NONE, planned)
        return self._sum(stamps.pixel, 1) > 0

    def visibility(self) -> jax.Array:
        """The fog: 0 where hidden, 1 where seen before, and 2 in sight."""
        return sight.visibility(self.state, self.x, self.y)

    def camera(self) -> jax.Array:
        """What the screen shows: from the pixel under its top left corner, as many as it is wide and high."""
        ratio = self.view.scale / self.screen.scale
        left, top = self.view.pixel(self.screen.left, self.screen.top)
        across = jnp.subtract(np.arange(self.view.width), left)
        down = jnp.subtract(np.arange(self.view.height)[:, None], top)
        width, height = (max(round(side * ratio), 1) for side in self.screen.size)
        return (across >= 0) & (across < width) & (down >= 0) & (down < height)

    def open_ground(self) -> jax.Array:
        """The playable area, less the footprints of buildings and resources."""
        area = self.state.area
        columns_inside = (self.x >= area.left) & (self.x < area.right)
        rows_inside = (self.y >= area.bottom) & (self.y < area.top)
        sites = trees.index(self.state.units, self.state.scenario.sites)
        across = jnp.abs(self.x - sites.x[:, None]) < take(STATS.width, sites.kind)[:, None] / 2
        down = jnp.abs(self.y - sites.y[:, None]) < take(STATS.height, sites.kind)[:, None] / 2
        # A footprint is its rows times its columns, so one product counts them all.
        footprints = down.T.astype(jnp.float32) @ across.astype(jnp.float32)
        return columns_inside & rows_inside[:, None] & (footprints == 0)


class Layer(NamedTuple):
    """One of PySC2's feature layers."""

    scale: int
    """PySC2's bound: the largest value plus 1, which hit points may pass."""

    categorical: bool
    """Whether its values are names and not amounts."""

    draw: Callable[[Canvas], jax.Array] | None = None
    """What draws it, or None for a layer that no mini-game sets."""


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


@jax.named_scope("layers")
def draw(canvas: Canvas, layers: Sequence[Layer]) -> jax.Array:
    """Those layers of a canvas, as `int16[layer, row, column]`."""
    shape = (canvas.view.height, canvas.view.width)
    return jnp.stack(
        [jnp.broadcast_to(each.draw(canvas) if each.draw else 0, shape).astype(DTYPE) for each in layers]
    )


def for_network(
    image: jax.Array, names: tuple[str, ...], layers: dict[str, Layer], kinds: frozenset[Kind]
) -> jax.Array:
    """Layers of `[..., layer, row, column]` as `float32[..., row, column, channel]`.

    A categorical layer gets a channel for each category but 0, and any other its scaled logarithm.

    Args:
        image: The layers, as `draw` gives them.
        names: The name of each.
        layers: `SCREEN` or `MINIMAP`.
        kinds: Those that can appear on the map. No others get a channel.
    """
    categories = {
        "unit_type": STATS.unit_type[sorted(kinds)],
        "player_relative": np.unique(STATS.alliance[sorted(kinds)]),
        "player_id": np.array([1, 2, 16]),
        "visibility_map": np.array([1, 2]),
    }
    channels = []
    for index, name in enumerate(names):
        values = image[..., index, :, :, None]
        layer = layers[name]
        if layer.categorical:
            channels.append((values == categories.get(name, 1)).astype(jnp.float32))
        else:
            channels.append(jnp.log1p(values.astype(jnp.float32)) / np.float32(np.log(layer.scale)))
    return jnp.concatenate(channels, axis=-1)
