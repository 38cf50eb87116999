"""A top-down picture, drawn on the host. North is up."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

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
FOLLOWED = (255, 255, 255)
GHOST = (190, 196, 210)
TRAIL = (48, 104, 176)

LEGEND = {
    **{role.name.lower(): ("square", colour) for role, colour in ROLE_COLOURS.items()},
    **{contact.name.lower(): ("square", colour) for contact, colour in CONTACT_COLOURS.items()},
    "goal": ("ring", GOAL),
    "logged place": ("ring", GHOST),
    **{f"road {kind.name.lower()}": ("line", colour) for kind, colour in ROAD_COLOURS.items()},
}

_SUPERSAMPLING = 2
_WIDTH_WHEN_FOLLOWING = 60.0  # metres
_LONGEST_MOVE = 12.0  # metres in a step; a longer one is a respawn
_MARGIN = 15.0  # metres
_BLUNT_BOX = np.array([(-1, -1), (0.7, -1), (1, -0.5), (1, 0.5), (0.7, 1), (-1, 1)])  # its nose is at +x


class View(NamedTuple):
    """The keywords of `Drive.render`."""

    size: int
    follow: int | None
    ghosts: bool
    trail: Sequence[DriveState]


class _Canvas:
    """Shows `width` metres round a place."""

    def __init__(self, middle: np.ndarray, width: float, size: int) -> None:
        self._middle = middle
        self.scale = _SUPERSAMPLING * size / width
        self.image = Image.new("RGB", (_SUPERSAMPLING * size,) * 2, BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)

    def line(self, points: list[Any], colour: tuple[int, ...], width: int) -> None:
        """A line through some `pixels`, whose width grows with a picture that is larger than usual."""
        self.draw.line(points, colour, self.stroke(width))

    def stroke(self, width: int) -> int:
        """The pixels for a line that has that width in a picture of the usual size."""
        return max(round(width * self.image.width / (_SUPERSAMPLING * SIZE)), width)

    def pixels(self, points: ArrayLike) -> list[Any]:
        """`[..., point, 2]` places, as lists of x, y, x, y and so on."""
        scaled = (np.asarray(points) - self._middle) * (self.scale, -self.scale) + self.image.width / 2
        return scaled.clip(-1e6, 1e6).reshape(*scaled.shape[:-2], 2 * scaled.shape[-2]).tolist()


def render(state: DriveState, level: Level, goal_radius: float, view: View) -> np.ndarray:
    """The picture as `uint8[size, size, 3]`, of a state and a level whose leaves are NumPy arrays."""
    canvas = _Canvas(*_shown_area(state, level, view.follow), view.size)
    _draw_roads(canvas, level)
    _draw_lights(canvas, state)
    _draw_goals(canvas, state, goal_radius)
    _draw_trails(canvas, [*view.trail, state])
    if view.ghosts:
        _draw_logged_places(canvas, state, level)
    _draw_objects(canvas, state, level, view.follow)
    return np.array(canvas.image.reduce(_SUPERSAMPLING))


def _shown_area(state: DriveState, level: Level, follow: int | None) -> tuple[np.ndarray, float]:
    """Its middle and its width. The whole scene holds still for an episode."""
    if follow is not None:
        place = np.array([state.boxes.x[follow], state.boxes.y[follow]])
        return place, _WIDTH_WHEN_FOLLOWING
    players = np.flatnonzero(level.role == Role.CONTROLLED)
    places = np.concatenate([*level.poses[:, :2, players].swapaxes(1, 2), level.goal.T[players]])
    return (places.min(axis=0) + places.max(axis=0)) / 2, np.ptp(places, axis=0).max() + 2 * _MARGIN


def _draw_roads(canvas: _Canvas, level: Level) -> None:
    lines = level.roads.tables.lines[: level.roads.num_segments]
    types = Line(*lines.T).type
    for road_type, colour in ROAD_COLOURS.items():
        for ends in canvas.pixels(lines[types == road_type, :4].reshape(-1, 2, 2)):
            canvas.line(ends, colour, width=3 if road_type == RoadType.EDGE else 2)


def _draw_lights(canvas: _Canvas, state: DriveState) -> None:
    """Each light that is known colours its stop line."""
    if state.lights is None:
        return
    for (x, y, cos, sin), colour in zip(state.lights.lines.T, state.lights.colour.tolist(), strict=True):
        if colour in LIGHT_COLOURS:
            ends = np.array([x, y]) + HALF_STOP_LINE * np.array([(-sin, cos), (sin, -cos)])
            canvas.line(canvas.pixels(ends), LIGHT_COLOURS[colour], width=6)


def _draw_goals(canvas: _Canvas, state: DriveState, goal_radius: float) -> None:
    to_corners = max(goal_radius, 3 / canvas.scale) * np.array([[-1, 1], [1, -1]])
    for player in np.flatnonzero(state.driving & ~state.goal_spent):
        canvas.draw.ellipse(
            canvas.pixels(state.goal[:, player] + to_corners), outline=GOAL, width=canvas.stroke(2)
        )


def _draw_trails(canvas: _Canvas, states: Sequence[DriveState]) -> None:
    """The lines fade with their age."""
    players = len(states[-1].done)
    places = [np.stack([each.boxes.x, each.boxes.y], axis=1)[:players] for each in states]
    for age, (later, earlier) in enumerate(itertools.pairwise(places[::-1])):
        colour = tuple(
            round(old + (new - old) * (1 - age / len(places)))
            for old, new in zip(BACKGROUND, TRAIL, strict=True)
        )
        is_drawn = states[-1].controlled & (np.hypot(*(later - earlier).T) < _LONGEST_MOVE)
        for ends in canvas.pixels(np.stack([earlier, later], axis=1)[is_drawn]):
            canvas.line(ends, colour, width=7)


def _draw_logged_places(canvas: _Canvas, state: DriveState, level: Level) -> None:
    step = min(int(state.steps), len(level.poses) - 1)
    for player in np.flatnonzero(state.controlled & level.logged[step, : len(state.done)]):
        x, y, heading = level.poses[step, :, player]
        box = _box_of(state, player)._replace(x=x, y=y, cos=np.cos(heading), sin=np.sin(heading))
        outline = canvas.pixels(_outline(box))
        canvas.line(outline + outline[:2], GHOST, width=2)


def _draw_objects(canvas: _Canvas, state: DriveState, level: Level, follow: int | None) -> None:
    """Players are on top. A car that has respawned is an outline, and a car in contact is red or orange."""
    padding = (0, len(level.role) - len(state.contact))
    contact = np.pad(state.contact, padding)
    has_respawned = np.pad(state.respawned, padding)
    for index in np.flatnonzero(state.present | (contact != Contact.NONE))[::-1]:
        colour = CONTACT_COLOURS.get(contact[index], ROLE_COLOURS[Role(int(level.role[index]))])
        outline = canvas.pixels(_outline(_box_of(state, index)))
        if not has_respawned[index]:
            canvas.draw.polygon(outline, colour)
        if has_respawned[index] or index == follow:
            canvas.line(outline + outline[:2], FOLLOWED if index == follow else colour, width=3)


def _box_of(state: DriveState, index: Any) -> Boxes:
    return Boxes(*(column[index] for column in state.boxes))


def _outline(box: Boxes) -> np.ndarray:
    """The corners of one box, with a blunt nose that shows its heading."""
    corners = _BLUNT_BOX * np.array([box.length, box.width]) / 2
    return corners @ np.array([[box.cos, box.sin], [-box.sin, box.cos]]) + np.array([box.x, box.y])
