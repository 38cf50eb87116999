"""A top-down picture, drawn on the host. North is up."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw

from jaxenv.games.drive.config.vocabulary import Colour, Contact, RoadType, Role
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.roads import Line
from jaxenv.games.drive.rules.lights import HALF_STOP_LINE
from jaxenv.games.drive.state import Boxes, DriveState

SIZE = 640

BACKGROUND = (24, 26, 32)
GOAL = (92, 200, 130)
ROAD_COLOURS = {RoadType.LANE: (54, 60, 74), RoadType.LINE: (120, 116, 92), RoadType.EDGE: (214, 216, 224)}
ROLE_COLOURS = {
    Role.CONTROLLED: (84, 160, 255),
    Role.REPLAYED: (186, 142, 230),
    Role.REACTING: (226, 132, 190),
    Role.STATIC: (128, 132, 142),
}
LIGHT_COLOURS = {Colour.RED: (235, 40, 40), Colour.AMBER: (250, 205, 40), Colour.GREEN: (40, 220, 80)}
CONTACT_COLOURS = {Contact.COLLISION: (255, 64, 64), Contact.OFFROAD: (255, 176, 32)}

_SUPERSAMPLING = 2
_MARGIN = 15.0  # metres
_BLUNT_BOX = np.array([(-1, -1), (0.7, -1), (1, -0.5), (1, 0.5), (0.7, 1), (-1, 1)])  # its nose is at +x


class _Canvas:
    """Shows the controlled agents' logs and first goals, and so holds still for a whole episode."""

    def __init__(self, level: Level) -> None:
        players = np.flatnonzero(level.role == Role.CONTROLLED)
        places = np.concatenate([*level.poses[:, :2, players].swapaxes(1, 2), level.goal.T[players]])
        self._middle = (places.min(axis=0) + places.max(axis=0)) / 2
        self.scale = _SUPERSAMPLING * SIZE / (np.ptp(places, axis=0).max() + 2 * _MARGIN)
        self.image = Image.new("RGB", (_SUPERSAMPLING * SIZE,) * 2, BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)

    def pixels(self, points: ArrayLike) -> list[Any]:
        """`[..., point, 2]` places, as lists of x, y, x, y and so on."""
        scaled = (np.asarray(points) - self._middle) * (self.scale, -self.scale) + self.image.width / 2
        return scaled.clip(-1e6, 1e6).reshape(*scaled.shape[:-2], 2 * scaled.shape[-2]).tolist()


def render(state: DriveState, level: Level, goal_radius: float) -> np.ndarray:
    """The picture as `uint8[SIZE, SIZE, 3]`, of a state and a level whose leaves are NumPy arrays."""
    canvas = _Canvas(level)
    _draw_roads(canvas, level)
    _draw_lights(canvas, state)
    _draw_goals(canvas, state, goal_radius)
    _draw_objects(canvas, state, level)
    return np.array(canvas.image.reduce(_SUPERSAMPLING))


def _draw_roads(canvas: _Canvas, level: Level) -> None:
    lines = level.roads.tables.lines[: level.roads.num_segments]
    types = Line(*lines.T).type
    for road_type, colour in ROAD_COLOURS.items():
        for ends in canvas.pixels(lines[types == road_type, :4].reshape(-1, 2, 2)):
            canvas.draw.line(ends, colour, width=3 if road_type == RoadType.EDGE else 2)


def _draw_lights(canvas: _Canvas, state: DriveState) -> None:
    """Each light that is known colours its stop line."""
    if state.lights is None:
        return
    for (x, y, cos, sin), colour in zip(state.lights.lines.T, state.lights.colour.tolist(), strict=True):
        if colour in LIGHT_COLOURS:
            ends = np.array([x, y]) + HALF_STOP_LINE * np.array([(-sin, cos), (sin, -cos)])
            canvas.draw.line(canvas.pixels(ends), LIGHT_COLOURS[colour], width=6)


def _draw_goals(canvas: _Canvas, state: DriveState, goal_radius: float) -> None:
    to_corners = max(goal_radius, 3 / canvas.scale) * np.array([[-1, 1], [1, -1]])
    for player in np.flatnonzero(state.driving & ~state.goal_spent):
        canvas.draw.ellipse(canvas.pixels(state.goal[:, player] + to_corners), outline=GOAL, width=2)


def _draw_objects(canvas: _Canvas, state: DriveState, level: Level) -> None:
    """Players are on top. A ghost is an outline, and a car in contact is red or orange."""
    padding = (0, len(level.role) - len(state.contact))
    contact = np.pad(state.contact, padding)
    is_ghost = np.pad(state.respawned, padding)
    for index in np.flatnonzero(state.present | (contact != Contact.NONE))[::-1]:
        colour = CONTACT_COLOURS.get(contact[index], ROLE_COLOURS[Role(int(level.role[index]))])
        outline = canvas.pixels(_outline(Boxes(*(column[index] for column in state.boxes))))
        if is_ghost[index]:
            canvas.draw.line(outline + outline[:2], colour, width=2)
        else:
            canvas.draw.polygon(outline, colour)


def _outline(box: Boxes) -> np.ndarray:
    """The corners of one box, with a blunt nose that shows its heading."""
    corners = _BLUNT_BOX * np.array([box.length, box.width]) / 2
    return corners @ np.array([[box.cos, box.sin], [-box.sin, box.cos]]) + np.array([box.x, box.y])
