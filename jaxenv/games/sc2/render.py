"""A picture of the playable area, in plain shapes."""

import math
from typing import Any

import jax
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import draws

# In pixels, in a picture of the usual width.
WIDTH = 480
_MARGIN = 12
_BAR = 18  # the height of the status line
_SUPERSAMPLING = 2  # the picture is drawn this much larger and then reduced, which smooths its edges

_SHOT_COOLDOWN = 5  # a shot is drawn while its attacker has more loops of cooldown than this

_GROUND = (52, 58, 52)
_EDGE = (22, 24, 28)
_TEXT = (235, 235, 235)
_UNSEEN = (26, 28, 28)
_SEEN_BEFORE = (39, 43, 40)
_SELECTED = (130, 255, 130)
_HEALTH = (90, 220, 90)
_SHOT = (255, 235, 150)
_SIDES = ((70, 130, 255), (255, 90, 70))  # in a scenario, where both may have units of one kind
_COLOURS = {
    Kind.MARINE: (70, 130, 255),
    Kind.SCV: (225, 232, 245),
    Kind.MULE: (240, 220, 110),
    Kind.ZERGLING: (240, 100, 80),
    Kind.BANELING: (190, 230, 60),
    Kind.ROACH: (200, 60, 70),
    Kind.COMMAND_CENTER: (50, 80, 160),
    Kind.ORBITAL_COMMAND: (90, 80, 180),
    Kind.SUPPLY_DEPOT: (95, 115, 150),
    Kind.REFINERY: (60, 130, 130),
    Kind.BARRACKS: (60, 100, 200),
    Kind.ENGINEERING_BAY: (120, 110, 170),
    Kind.MINERAL_FIELD: (90, 210, 240),
    Kind.VESPENE_GEYSER: (70, 170, 90),
    Kind.BEACON: (80, 190, 120),
    Kind.SHARD: (170, 250, 240),
}
_SHAPES = {
    Kind.SCV: "square",
    Kind.MULE: "square",
    Kind.ZERGLING: "triangle",
    Kind.ROACH: "diamond",
    Kind.SHARD: "diamond",
    Kind.BEACON: "ring",
}  # any other unit is a disc
_POLYGONS = {"triangle": (3, 0, 1.3), "diamond": (4, 45, 1.2), "square": (4, 0, 1.25)}  # sides, turn, growth


def legend(has_sides: bool) -> dict[str, Any]:
    """The shape and the colour of each thing in a picture."""
    entries = {
        kind.name.lower().replace("_", " "): (
            _SHAPES.get(kind, "square" if STATS.width[kind] else "disc"),
            colour,
        )
        for kind, colour in _COLOURS.items()
    }
    sides = {"first side": ("ring", _SIDES[0]), "second side": ("ring", _SIDES[1])} if has_sides else {}
    return entries | sides | {"selected": ("ring", _SELECTED), "shot": ("line", _SHOT)}


@draws(SC2State)
def draw(state: SC2State, size: int = WIDTH) -> np.ndarray:
    """One state as `uint8[height, size, 3]`. Units in the fog are drawn too."""
    picture = _Picture(jax.device_get(state), size)
    picture.draw_ground()
    picture.draw_units()
    picture.draw_shots()
    picture.draw_status()
    return np.array(picture.image.reduce(_SUPERSAMPLING))


class _Picture:
    """An image of one state that is on the host, drawn in layers."""

    def __init__(self, state: SC2State, size: int) -> None:
        self.state = state
        self.area = state.area
        self.frame = frame = state.scenario.area  # all scenarios of a pool are drawn at one size
        self.zoom = _SUPERSAMPLING * size / WIDTH
        self.stroke = math.ceil(self.zoom)
        self.scale = self.zoom * (WIDTH - 2 * _MARGIN) / (frame.right - frame.left)
        drawn_height = (frame.top - frame.bottom) * self.scale + self.zoom * (2 * _MARGIN + _BAR)
        height = 2 * round(drawn_height / _SUPERSAMPLING / 2)
        self.image = Image.new("RGB", (_SUPERSAMPLING * size, _SUPERSAMPLING * height), _EDGE)
        self.pen = ImageDraw.Draw(self.image)
        self.kinds = np.asarray(state.units.kind).tolist()
        self.xs = np.asarray(state.units.x).tolist()
        self.ys = np.asarray(state.units.y).tolist()

    def at(self, x: float, y: float) -> tuple[float, float]:
        """Where a point of the world lies in the image."""
        left, top = self.zoom * _MARGIN, self.zoom * (_BAR + _MARGIN)
        return left + (x - self.frame.left) * self.scale, top + (self.frame.top - y) * self.scale

    def box(self, x: float, y: float, half_width: float, half_height: float) -> tuple[float, ...]:
        """The corners, in the image, of a rectangle round a point of the world."""
        return (*self.at(x - half_width, y + half_height), *self.at(x + half_width, y - half_height))

    def draw_ground(self) -> None:
        """Draw the playable area, and darken the cells that no player's unit sees."""
        area, state, layout = self.area, self.state, self.state.scenario
        self.pen.rectangle((*self.at(area.left, area.top), *self.at(area.right, area.bottom)), _GROUND)
        if state.explored is None or (state.script is not None and not state.script.level.fog):
            return
        explored = np.asarray(state.explored)
        if state.rival is not None:
            explored = explored | np.asarray(state.rival.explored)
        y, x = np.indices(explored.shape) + 0.5
        dark = (x > area.left) & (x < area.right) & (y > area.bottom) & (y < area.top)
        for unit in np.r_[: layout.own * layout.players, layout.sites].tolist():
            dark &= np.hypot(x - self.xs[unit], y - self.ys[unit]) >= STATS.sight[self.kinds[unit]]
        for row, column in np.argwhere(dark).tolist():
            colour = _SEEN_BEFORE if explored[row, column] else _UNSEEN
            self.pen.rectangle(self.box(column + 0.5, row + 0.5, 0.5, 0.5), colour)

    def draw_units(self) -> None:
        """Draw every unit, the first rows on top, with a health bar if it is damaged."""
        state, layout, units = self.state, self.state.scenario, self.state.units
        selected = units.selected if state.rival is None else units.selected | state.rival.selected
        for unit in np.flatnonzero(self.kinds)[::-1].tolist():
            kind, x, y = self.kinds[unit], self.xs[unit], self.ys[unit]
            outline = _SELECTED if selected[unit] else _EDGE
            if STATS.width[kind]:
                radius = STATS.width[kind] / 2
                footprint = self.box(x, y, radius, STATS.height[kind] / 2)
                self.pen.rounded_rectangle(footprint, 4 * self.stroke, _COLOURS[kind], outline, self.stroke)
            else:
                radius = STATS.drawn_radius[kind]
                shows_side = state.script is not None and unit < layout.movers
                colour = _SIDES[unit >= layout.own] if shows_side else _COLOURS[kind]
                self.draw_shape(kind, x, y, radius, colour, outline)
            share = float(units.health[unit] / STATS.health[kind])
            if share < 1 and STATS.alliance[kind] != Alliance.NEUTRAL:
                bar = (*self.at(x - radius, y + radius), *self.at(x + radius * (2 * share - 1), y + radius))
                self.pen.line(bar, _HEALTH, 2 * self.stroke)

    def draw_shape(self, kind: Kind, x: float, y: float, radius: float, colour: Any, outline: Any) -> None:
        """Draw a unit that is no building."""
        shape, box = _SHAPES.get(kind), self.box(x, y, radius, radius)
        if shape in _POLYGONS:
            sides, turn, growth = _POLYGONS[shape]
            circle = (*self.at(x, y), float(growth * radius * self.scale))
            self.pen.regular_polygon(circle, sides, turn, colour, outline, self.stroke)
        elif shape == "ring":
            self.pen.ellipse(box, None, colour, 3 * self.stroke)
        else:
            self.pen.ellipse(box, colour, outline, self.stroke)
        if kind == Kind.BANELING:  # which has a marine's shape, and in a scenario may have its colour
            self.pen.ellipse(self.box(x, y, radius / 2, radius / 2), _COLOURS[kind], _EDGE, self.stroke)

    def draw_shots(self) -> None:
        """Draw a line from each unit that has just attacked to its victim."""
        movers = self.state.movers
        tags = np.asarray(self.state.units.tag).tolist()
        for unit in np.flatnonzero(np.asarray(movers.cooldown) > _SHOT_COOLDOWN).tolist():
            tag = int(movers.blow_on[unit])
            if tag not in tags:
                continue
            victim = tags.index(tag)
            if self.kinds[unit] and self.kinds[victim]:
                ends = (*self.at(self.xs[unit], self.ys[unit]), *self.at(self.xs[victim], self.ys[victim]))
                self.pen.line(ends, _SHOT, self.stroke)

    def draw_status(self) -> None:
        """Write the scores and the time, and the minerals on a map that uses them."""
        state = self.state
        score = state.ledger.score if state.rival is None else f"{state.ledger.score} : {state.rival.score}"
        status = f"score {score}    {state.loop // LOOPS_PER_SECOND} s"
        if state.scenario.has_economy:
            status += f"    minerals {state.ledger.minerals}"
        self.pen.text(
            (self.zoom * _MARGIN, self.zoom * 6), status, _TEXT, ImageFont.load_default(13 * self.zoom)
        )
