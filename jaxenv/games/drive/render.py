"""A top-down picture, drawn on the host. North is up."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from jaxenv.games.drive.config import Contact, RoadType, Role
from jaxenv.games.drive.levels import Level
from jaxenv.games.drive.levels.roads import Line
from jaxenv.games.drive.state import Boxes, DriveState

SIZE = 640

BACKGROUND, GOAL = (24, 26, 32), (92, 200, 130)
ROAD_COLOURS = {RoadType.LANE: (54, 60, 74), RoadType.LINE: (120, 116, 92), RoadType.EDGE: (214, 216, 224)}
ROLE_COLOURS = {Role.CONTROLLED: (84, 160, 255), Role.REPLAYED: (186, 142, 230), Role.STATIC: (128, 132, 142)}
CONTACT_COLOURS = {Contact.COLLISION: (255, 64, 64), Contact.OFFROAD: (255, 176, 32)}

_SUPERSAMPLING = 2
_MARGIN = 15.0


class _Canvas:
    """Shows the controlled agents' logs and first goals, and so holds still for a whole episode."""

    def __init__(self, level: Level) -> None:
        players = np.flatnonzero(level.role == Role.CONTROLLED)
        places = np.concatenate([*level.poses[:, :2, players].swapaxes(1, 2), level.goal.T[players]])
        self._middle = (places.min(axis=0) + places.max(axis=0)) / 2
        self.scale = _SUPERSAMPLING * SIZE / (np.ptp(places, axis=0).max() + 2 * _MARGIN)
        self.image = Image.new("RGB", (_SUPERSAMPLING * SIZE,) * 2, BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)

    def pixels(self, points: Any) -> Any:
        """`[..., point, 2]` places, as lists of x, y, x, y and so on."""
        scaled = (np.asarray(points) - self._middle) * (self.scale, -self.scale) + self.image.width / 2
        return scaled.clip(-1e6, 1e6).reshape(*scaled.shape[:-2], 2 * scaled.shape[-2]).tolist()


def render(state: DriveState, level: Level, goal_radius: float) -> np.ndarray:
    """`state` and `level` are NumPy arrays. A ghost is an outline, and a car in contact is red or orange."""
    canvas, lines = _Canvas(level), level.roads.tables.lines[: level.roads.num_segments]
    for road_type, colour in ROAD_COLOURS.items():
        for ends in canvas.pixels(lines[Line(*lines.T).type == road_type, :4].reshape(-1, 2, 2)):
            canvas.draw.line(ends, colour, width=3 if road_type == RoadType.EDGE else 2)
    for player in np.flatnonzero(state.driving & ~state.goal_spent):
        reach = max(goal_radius, 3 / canvas.scale) * np.array([[-1, 1], [1, -1]])
        canvas.draw.ellipse(canvas.pixels(state.goal[:, player] + reach), outline=GOAL, width=2)

    contact, is_ghost = (
        np.pad(flags, (0, len(level.role) - len(flags))) for flags in (state.contact, state.respawned)
    )
    for index in np.flatnonzero(state.present | (contact != Contact.NONE))[::-1]:
        colour = CONTACT_COLOURS.get(contact[index], ROLE_COLOURS[level.role[index]])
        outline = canvas.pixels(_outline(Boxes(*(column[index] for column in state.boxes))))
        if is_ghost[index]:
            canvas.draw.line(outline + outline[:2], colour, width=2)
        else:
            canvas.draw.polygon(outline, colour)
    return np.array(canvas.image.reduce(_SUPERSAMPLING))


def _outline(box: Any) -> np.ndarray:
    """A box with a blunt nose, which shows its heading."""
    corners = (
        np.array([(-1, -1), (0.7, -1), (1, -0.5), (1, 0.5), (0.7, 1), (-1, 1)]) * (box.length, box.width) / 2
    )
    return corners @ np.array([[box.cos, box.sin], [-box.sin, box.cos]]) + (box.x, box.y)
