"""A picture of the playable square, or of one player's surroundings, drawn on the host. North is up."""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Kind, Material
from jaxenv.games.nmmo.rules.fog import fog_damage
from jaxenv.games.nmmo.state import Entities, NMMOState

LEAST_SIZE = 640  # pixels

# They are dark and dull, so that the bright players stand out.
MATERIAL_COLOURS = {
    Material.VOID: (12, 12, 16),
    Material.WATER: (32, 56, 92),
    Material.GRASS: (56, 76, 52),
    Material.SCRUB: (70, 72, 48),
    Material.FOLIAGE: (38, 62, 42),
    Material.STONE: (66, 66, 72),
    Material.SLAG: (54, 48, 44),
    Material.ORE: (112, 80, 58),
    Material.STUMP: (68, 56, 40),
    Material.TREE: (20, 44, 30),
    Material.FRAGMENT: (70, 82, 88),
    Material.CRYSTAL: (88, 120, 132),
    Material.WEEDS: (72, 84, 58),
    Material.HERB: (104, 120, 58),
    Material.OCEAN: (28, 46, 78),
    Material.FISH: (54, 90, 128),
}
NPC_COLOURS = {Kind.PASSIVE: (168, 164, 150), Kind.NEUTRAL: (224, 160, 48), Kind.HOSTILE: (228, 48, 48)}
FOG = (72, 20, 88)
OUTLINE = (12, 12, 16)
RIM = (255, 255, 255)
WOUND = (255, 40, 40)
HEALTH = (90, 220, 90)

_RESOURCES = (Material.FOLIAGE, Material.ORE, Material.TREE, Material.CRYSTAL, Material.HERB, Material.FISH)
_LEAST_RADIUS = 1 / 100  # of a player, as a share of the picture's width
_LEAST_SCALE_FOR_BARS = 14  # pixels for a tile


def team_colour(team: int) -> tuple[int, ...]:
    """A team's colour as RGB. Neighbouring teams are a golden angle apart in hue."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(0.55 + 0.618 * team, 0.8, 1))


LEGEND = {
    "player, in its team's colour": ("disc", team_colour(0)),
    "just hurt": ("ring", WOUND),
    **{f"{kind.name.lower()} NPC": ("diamond", colour) for kind, colour in NPC_COLOURS.items()},
    **{
        each.name.lower(): ("square", MATERIAL_COLOURS[each])
        for each in (Material.GRASS, Material.WATER, Material.STONE, *_RESOURCES)
    },
    "fog": ("square", FOG),
}


def render(
    game: Options, state: NMMOState, params: NMMOParams, size: int | None = None, follow: int | None = None
) -> np.ndarray:
    """A picture as `uint8[size, size, 3]`, of a state that is on the host."""
    side = game.map_center + 3  # one tile of the border frames the picture
    corner = np.full(2, game.map_border - 1)
    if follow is not None:
        side = 4 * game.vision + 1
        corner = np.array([state.players.row[follow], state.players.col[follow]]) - side // 2
    size = size or side * math.ceil(LEAST_SIZE / side)
    ground = Image.fromarray(_ground(game, state, params, corner, side))
    picture = _Picture(ground.resize((size, size), Image.Resampling.NEAREST), corner, size / side)
    if follow is not None:
        picture.frame_sight(state.players, follow, game.vision)
    if state.npcs is not None:
        picture.draw_npcs(state.npcs)
    picture.draw_players(state.players, game.team_size, float(params.max_health))
    return np.array(picture.image)


def _ground(game: Options, state: NMMOState, params: NMMOParams, corner: np.ndarray, side: int) -> np.ndarray:
    """`uint8[row, col, 3]`: the colours of a square of tiles, tinted where the fog hurts."""
    places = np.indices((side, side)) + corner[:, None, None]
    rows, cols = places.clip(0, game.map_size - 1).astype(np.int32)
    ground = np.array([MATERIAL_COLOURS[material] for material in Material], float)[state.tiles[rows, cols]]
    if params.fog_onset is not None:
        damage = np.asarray(fog_damage(game, params, state.steps, rows, cols))[..., None]
        opacity = np.where(damage > 0, np.minimum(0.45 + damage / 50, 0.8), 0)
        ground += (FOG - ground) * opacity
    return ground.astype(np.uint8)


class _Picture:
    """An image whose top left tile is at `corner`, with `scale` pixels for a tile."""

    def __init__(self, image: Image.Image, corner: np.ndarray, scale: float) -> None:
        self.image, self._corner, self._scale = image, corner, scale
        self._draw = ImageDraw.Draw(image)
        self._radius = max(0.42 * scale, _LEAST_RADIUS * image.width)
        self._stroke = max(round(self._radius / 5), 1)

    def frame_sight(self, players: Entities, player: int, vision: int) -> None:
        """Draw the square that a player sees."""
        self._draw.rectangle(self._box(players, player, (vision + 0.5) * self._scale), outline=RIM)

    def draw_npcs(self, npcs: Entities) -> None:
        """Draw them as diamonds."""
        radius = max(0.42 * self._scale, 0.65 * self._radius)
        for index in np.flatnonzero(npcs.alive).tolist():
            colour, rim = NPC_COLOURS[Kind(int(npcs.kind[index]))], WOUND if npcs.damage[index] else OUTLINE
            self._draw.regular_polygon((*self._centre(npcs, index), radius), 4, 45, colour, rim)

    def draw_players(self, players: Entities, team_size: int, max_health: float) -> None:
        """Draw them as discs, with their health where there is room for it."""
        for index in np.flatnonzero(players.alive).tolist():
            left, top, right, _ = box = self._box(players, index, self._radius)
            rim = WOUND if players.damage[index] else RIM
            self._draw.ellipse(box, team_colour(index // team_size), rim, self._stroke)
            if self._scale >= _LEAST_SCALE_FOR_BARS:
                for share, colour in ((1, OUTLINE), (int(players.health[index]) / max_health, HEALTH)):
                    bar = left, top - 3 * self._stroke, left + share * (right - left), top - 2 * self._stroke
                    self._draw.rectangle(bar, colour)

    def _centre(self, entities: Entities, index: int) -> tuple[float, float]:
        y, x = (np.array([entities.row[index], entities.col[index]]) - self._corner + 0.5) * self._scale
        return float(x), float(y)

    def _box(self, entities: Entities, index: int, radius: float) -> tuple[float, float, float, float]:
        x, y = self._centre(entities, index)
        return x - radius, y - radius, x + radius, y + radius
