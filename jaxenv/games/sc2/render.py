"""A picture of the playable area, in plain shapes."""

import jax
import numpy as np
from PIL import Image, ImageDraw

from jaxenv.games.sc2.config import LOOPS_PER_SECOND, MAP_SIZE, STATS, Alliance, Kind
from jaxenv.games.sc2.state import SC2State
from jaxenv.kit import draws

_WIDTH, _MARGIN, _BAR = 480, 12, 18
_GROUND, _EDGE, _TEXT = (52, 58, 52), (22, 24, 28), (235, 235, 235)
_UNSEEN, _SEEN_BEFORE = (26, 28, 28), (39, 43, 40)
_SELECTED, _HEALTH, _SHOT = (130, 255, 130), (90, 220, 90), (255, 235, 150)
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
    """Units in the fog are drawn too."""
    state = jax.device_get(state)
    area, units = state.scenario.area, state.units
    scale = (_WIDTH - 2 * _MARGIN) / (area.right - area.left)
    height = 2 * round(((area.top - area.bottom) * scale + 2 * _MARGIN + _BAR) / 2)
    image = Image.new("RGB", (_WIDTH, height), _EDGE)
    pen = ImageDraw.Draw(image)

    def at(x: float, y: float) -> tuple[float, float]:
        return _MARGIN + (x - area.left) * scale, _BAR + _MARGIN + (area.top - y) * scale

    def box(x: float, y: float, half_width: float, half_height: float) -> tuple[float, ...]:
        return (*at(x - half_width, y + half_height), *at(x + half_width, y - half_height))

    pen.rectangle((*at(area.left, area.top), *at(area.right, area.bottom)), _GROUND)
    kinds, xs, ys = (np.asarray(field).tolist() for field in (units.kind, units.x, units.y))
    if state.explored is not None:
        y, x = np.indices((MAP_SIZE, MAP_SIZE)) + 0.5
        own = range(state.scenario.own)
        lit = np.any(
            [np.hypot(x - xs[slot], y - ys[slot]) < STATS.sight[kinds[slot]] for slot in own], axis=0
        )
        dark = ~lit & (x > area.left) & (x < area.right) & (y > area.bottom) & (y < area.top)
        for row, column in np.argwhere(dark).tolist():
            pen.rectangle(
                box(column + 0.5, row + 0.5, 0.5, 0.5),
                _SEEN_BEFORE if state.explored[row, column] else _UNSEEN,
            )

    for slot in np.flatnonzero(kinds)[::-1].tolist():
        kind, x, y = kinds[slot], xs[slot], ys[slot]
        radius, outline = STATS.drawn_radius[kind], _SELECTED if units.selected[slot] else _EDGE
        if STATS.width[kind]:
            radius = STATS.width[kind] / 2
            pen.rounded_rectangle(box(x, y, radius, STATS.height[kind] / 2), 4, _COLOURS[kind], outline)
        else:
            pen.ellipse(box(x, y, radius, radius), _COLOURS[kind], outline)
        share = float(units.health[slot] / STATS.health[kind])
        if share < 1 and STATS.alliance[kind] != Alliance.NEUTRAL:
            pen.line((*at(x - radius, y + radius), *at(x + radius * (2 * share - 1), y + radius)), _HEALTH, 2)

    tags = np.asarray(units.tag).tolist()
    for slot in np.flatnonzero(np.asarray(state.movers.cooldown) > 5).tolist():
        victim = int(state.movers.blow_on[slot])
        if kinds[slot] and victim in tags and kinds[target := tags.index(victim)]:
            pen.line((*at(xs[slot], ys[slot]), *at(xs[target], ys[target])), _SHOT)

    status = f"score {state.ledger.score}    {state.loop // LOOPS_PER_SECOND} s"
    pen.text(
        (_MARGIN, 6), status + f"    minerals {state.ledger.minerals}" * state.scenario.has_economy, _TEXT
    )
    return np.array(image)
