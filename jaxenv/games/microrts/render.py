"""Pictures of a position, in the colours that microRTS players know."""

import math
from functools import cache

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxenv.games.microrts.config.units import (
    ATTACK_DX,
    ATTACK_DY,
    DX,
    DY,
    UNIT_TABLES,
    ActionType,
    UnitTable,
    UnitType,
)
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.kit import draws

Colour = tuple[int, int, int]

_BOARD_PIXELS = 512
_HEADER_PIXELS = 32
_LEAST_WIDTH = 256
_SUPERSAMPLING = 2  # the picture is drawn this much larger and then reduced, which smooths its edges

BACKGROUND = (12, 12, 16)
FLOOR = (30, 31, 38)
GRID = (52, 54, 64)
WALL = (28, 88, 52)
TEXT = (236, 236, 240)
DARK_TEXT = (10, 10, 10)
HEALTH = (64, 220, 96)
LOST_HEALTH = (150, 24, 24)
PLAYER = ((64, 132, 255), (255, 72, 72))
# Indexed by who sees the cell: no one, player 0, player 1, both.
FOG_FLOOR = np.array([(4, 4, 6), (26, 38, 78), (72, 28, 32), (62, 40, 84)], np.uint8)

# By UnitType: the colour, and the radius as a share of a cell.
FILL = (
    (72, 200, 88),
    (244, 244, 244),
    (136, 136, 144),
    (176, 176, 180),
    (255, 156, 40),
    (250, 228, 48),
    (64, 224, 232),
)
RADIUS = (0.44, 0.47, 0.47, 0.29, 0.35, 0.45, 0.35)
ACTION_COLOUR = {
    ActionType.MOVE: (170, 170, 176),
    ActionType.HARVEST: (190, 255, 190),
    ActionType.RETURN: (255, 255, 255),
    ActionType.ATTACK: (255, 64, 200),
}


LEGEND = {
    **{kind.name.lower(): ("disc" if kind >= UnitType.WORKER else "square", FILL[kind]) for kind in UnitType},
    **{f"seat {seat}": ("ring", colour) for seat, colour in enumerate(PLAYER)},
    "wall": ("square", WALL),
    **{kind.name.lower(): ("line", colour) for kind, colour in ACTION_COLOUR.items()},
}


@draws(MicroRTSState)
def render(state: MicroRTSState, player: int | None = None, size: int | None = None) -> np.ndarray:
    """The whole board, tinted by who sees each cell; or under fog, only what `player` sees."""
    state = jax.device_get(state)
    table = UNIT_TABLES[state.unit_table]
    if state.units.ndim != 2:
        raise ValueError("render draws one game; for a slot of a batch use batch.render(state, slot)")
    seen = None if state.seen is None else np.array(state.seen)
    shown = np.asarray(state.unit_type) >= 0
    hidden_seat = None if seen is None or player is None else 1 - player
    if seen is not None and hidden_seat is not None:
        seen[hidden_seat] = False
        shown &= seen.any(axis=0)

    canvas = _Canvas(state.units.shape, size)
    canvas.terrain(state, seen)
    canvas.header(state, hidden_seat)
    cells = np.argwhere(shown).tolist()
    for y, x in cells:
        canvas.unit(x, y, state.units[y, x])
    for y, x in cells:
        canvas.action(table, x, y, state.units[y, x], state.orders[y, x])
    for y, x in cells:
        canvas.load_and_health(table, x, y, state.units[y, x])
    if size is None:
        return np.array(canvas.image.reduce(_SUPERSAMPLING))
    return np.array(canvas.image.resize((size, round(canvas.image.height * size / canvas.image.width))))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


class _Canvas:
    """Draws in cell coordinates, in which the cell (x, y) has its centre at (x, y)."""

    def __init__(self, board: tuple[int, ...], least_pixels: int | None) -> None:
        height, width = board
        cell = 2 * int(np.clip(_BOARD_PIXELS // 2 // max(height, width), 5, 32))
        pixels = max(width * cell, _LEAST_WIDTH)
        zoom = _SUPERSAMPLING * math.ceil((least_pixels or pixels) / pixels)
        self.cell, self.top = zoom * cell, zoom * _HEADER_PIXELS
        size = (zoom * pixels, self.top + height * self.cell)
        self.image = Image.new("RGB", size, BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)
        self.stroke = max(2, self.cell // 14)

    def point(self, x: float, y: float) -> tuple[float, float]:
        """The pixel at a point of the board."""
        return (x + 0.5) * self.cell, self.top + (y + 0.5) * self.cell

    def box(self, x: float, y: float, radius: float) -> tuple[float, float, float, float]:
        """The left, top, right and bottom pixels of a square round a point."""
        return *self.point(x - radius, y - radius), *self.point(x + radius, y + radius)

    def bar(self, x: int, y: float, share: float, colour: Colour, rest: Colour) -> None:
        """A gauge across a cell, of which `share` is filled with `colour`."""
        for length, fill in ((1.0, rest), (min(share, 1.0), colour)):
            self.draw.rectangle(
                (*self.point(x - 0.42, y), *self.point(x - 0.42 + 0.84 * length, y + 0.11)), fill
            )

    def terrain(self, state: MicroRTSState, seen: np.ndarray | None) -> None:
        width, height = state.size
        floor = np.array(FLOOR, np.uint8) if seen is None else FOG_FLOOR[seen[0] + 2 * seen[1]]
        colours = np.where(state.walls[..., None], np.array(WALL, np.uint8), floor)[:height, :width]
        pixels = colours.repeat(self.cell, axis=0).repeat(self.cell, axis=1)
        pixels[:: self.cell] = pixels[:, :: self.cell] = GRID
        self.image.paste(Image.fromarray(pixels), (0, self.top))

    def header(self, state: MicroRTSState, hidden_seat: int | None) -> None:
        font = _font(self.top * 7 // 16)
        margin = self.top // 4
        middle = self.top // 2
        self.draw.text((self.image.width / 2, middle), f"tick {state.time}", TEXT, font, anchor="mm")
        for seat, (x, anchor) in enumerate(((margin, "lm"), (self.image.width - margin, "rm"))):
            stock = "?" if seat == hidden_seat else state.stock[seat]
            self.draw.text((x, middle), f"P{seat} stock {stock}", PLAYER[seat], font, anchor=anchor)

    def shape(
        self, unit_type: int, box: tuple[float, ...], fill: Colour | None, outline: Colour | None
    ) -> None:
        """A circle for a unit that moves, and a square for any other."""
        draw = self.draw.ellipse if unit_type >= UnitType.WORKER else self.draw.rectangle
        draw(box, fill, outline, self.stroke)

    def unit(self, x: int, y: int, unit: jax.Array) -> None:
        unit_type, owner = words.TYPE.get(unit), words.OWNER.get(unit)
        self.shape(
            unit_type,
            self.box(x, y, RADIUS[unit_type]),
            FILL[unit_type],
            PLAYER[owner] if owner >= 0 else None,
        )

    def load_and_health(self, table: UnitTable, x: int, y: int, unit: jax.Array) -> None:
        """The load, and the health of a unit that has lost some."""
        if carried := words.CARRIED.get(unit):
            self.draw.text(self.point(x, y), str(carried), DARK_TEXT, _font(self.cell * 7 // 16), anchor="mm")
        share = words.HP.get(unit) / table.hp[words.TYPE.get(unit)]
        if share < 1:
            self.bar(x, y - 0.48, share, HEALTH, LOST_HEALTH)

    def action(self, table: UnitTable, x: int, y: int, unit: jax.Array, order: jax.Array) -> None:
        """A line to the target. A production also shows its product and its progress there."""
        action, target, direction = (
            field.get(order) for field in (words.ACTION, words.TARGET, words.DIRECTION)
        )
        if action == ActionType.WAIT:
            return
        is_attack = action == ActionType.ATTACK
        dx, dy = (ATTACK_DX[target], ATTACK_DY[target]) if is_attack else (DX[direction], DY[direction])
        colour = ACTION_COLOUR.get(action, PLAYER[words.OWNER.get(unit)])
        length = np.hypot(dx, dy)
        start, end = RADIUS[words.TYPE.get(unit)] / length, 1 - 0.25 / length
        tip = x + dx * end, y + dy * end
        self.draw.line((self.point(x + dx * start, y + dy * start), self.point(*tip)), colour, self.stroke)
        if action != ActionType.PRODUCE:
            self.draw.ellipse(self.box(*tip, 0.08), colour)
            return
        product = words.PRODUCT.get(order)
        self.shape(product, self.box(x + dx, y + dy, 0.7 * RADIUS[product]), None, FILL[product])
        progress = 1 - words.TICKS_LEFT.get(order) / table.build_time[product]
        self.bar(x + dx, y + dy + 0.36, progress, colour, GRID)
