"""A picture of the playable area, in plain shapes."""

import jax
import numpy as np
from PIL import Image, ImageDraw

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, STATS, Alliance, Kind
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import draws

# In pixels.
_WIDTH = 480
_MARGIN = 12
_BAR = 18  # the height of the status line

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
    Kind.SCV: (170, 200, 255),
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
    Kind.SHARD: (90, 210, 240),
}


@draws(SC2State)
def draw(state: SC2State) -> np.ndarray:
    """One state as `uint8[height, width, 3]`. Units in the fog are drawn too."""
    picture = _Picture(jax.device_get(state))
    picture.draw_ground()
    picture.draw_units()
    picture.draw_shots()
    picture.draw_status()
    return np.array(picture.image)


class _Picture:
    """An image of one state that is on the host, drawn in layers."""

    def __init__(self, state: SC2State) -> None:
        self.state = state
        self.area = state.area
        self.frame = frame = state.scenario.area  # all scenarios of a pool are drawn at one size
        self.scale = (_WIDTH - 2 * _MARGIN) / (frame.right - frame.left)
        height = 2 * round(((frame.top - frame.bottom) * self.scale + 2 * _MARGIN + _BAR) / 2)
        self.image = Image.new("RGB", (_WIDTH, height), _EDGE)
        self.pen = ImageDraw.Draw(self.image)
        self.kinds = np.asarray(state.units.kind).tolist()
        self.xs = np.asarray(state.units.x).tolist()
        self.ys = np.asarray(state.units.y).tolist()

    def at(self, x: float, y: float) -> tuple[float, float]:
        """Where a point of the world lies in the image."""
        return _MARGIN + (x - self.frame.left) * self.scale, _BAR + _MARGIN + (
            self.frame.top - y
        ) * self.scale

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
                self.pen.rounded_rectangle(footprint, 4, _COLOURS[kind], outline)
            else:
                radius = STATS.drawn_radius[kind]
                shows_side = state.script is not None and unit < layout.movers
                colour = _SIDES[unit >= layout.own] if shows_side else _COLOURS[kind]
                self.pen.ellipse(self.box(x, y, radius, radius), colour, outline)
                if shows_side:
                    self.pen.ellipse(self.box(x, y, radius / 2, radius / 2), _COLOURS[kind], _EDGE)
            share = float(units.health[unit] / STATS.health[kind])
            if share < 1 and STATS.alliance[kind] != Alliance.NEUTRAL:
                bar = (*self.at(x - radius, y + radius), *self.at(x + radius * (2 * share - 1), y + radius))
                self.pen.line(bar, _HEALTH, 2)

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
                self.pen.line(ends, _SHOT)

    def draw_status(self) -> None:
        """Write the scores and the time, and the minerals on a map that uses them."""
        state = self.state
        score = state.ledger.score if state.rival is None else f"{state.ledger.score} : {state.rival.score}"
        status = f"score {score}    {state.loop // LOOPS_PER_SECOND} s"
        if state.scenario.has_economy:
            status += f"    minerals {state.ledger.minerals}"
        self.pen.text((_MARGIN, 6), status, _TEXT)
