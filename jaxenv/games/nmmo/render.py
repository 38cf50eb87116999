"""A picture of the playable square, drawn on the host. North is up."""

import colorsys
import math

import numpy as np
from PIL import Image, ImageDraw

from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Kind, Material
from jaxenv.games.nmmo.rules.fog import fog_damage
from jaxenv.games.nmmo.state import NMMOState

LEAST_SIZE = 640  # pixels

MATERIAL_COLOURS = {
    Material.VOID: (16, 16, 22),
    Material.WATER: (52, 96, 156),
    Material.GRASS: (104, 144, 84),
    Material.SCRUB: (124, 132, 80),
    Material.FOLIAGE: (52, 104, 60),
    Material.STONE: (104, 104, 112),
    Material.SLAG: (92, 84, 76),
    Material.ORE: (168, 124, 92),
    Material.STUMP: (112, 92, 64),
    Material.TREE: (28, 72, 44),
    Material.FRAGMENT: (124, 140, 148),
    Material.CRYSTAL: (156, 204, 216),
    Material.WEEDS: (132, 148, 100),
    Material.HERB: (176, 196, 104),
    Material.OCEAN: (44, 80, 136),
    Material.FISH: (92, 148, 204),
}
NPC_COLOURS = {Kind.PASSIVE: (232, 228, 208), Kind.NEUTRAL: (244, 176, 48), Kind.HOSTILE: (228, 48, 48)}
FOG = (88, 24, 104)
OUTLINE = (12, 12, 16)
WOUND = (255, 255, 255)


def team_colour(team: int) -> tuple[int, ...]:
    """A team's colour as RGB. Neighbouring teams are a golden angle apart in hue."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(0.55 + 0.618 * team, 0.75, 1))


def render(game: Options, state: NMMOState, params: NMMOParams) -> np.ndarray:
    """A picture as `uint8[height, width, 3]`, of a state that is on the host.

    Players are discs in their team's colour, and NPCs diamonds. A white rim marks a fresh wound.
    """
    first = game.map_border - 1  # one tile of the border frames the picture
    side = game.map_center + 3
    scale = math.ceil(LEAST_SIZE / side)  # pixels for a tile
    ground = _ground(game, state, params, slice(first, first + side))
    image = Image.fromarray(ground.repeat(scale, axis=0).repeat(scale, axis=1))
    draw = ImageDraw.Draw(image)
    radius = max(0.45 * scale, 4)

    for entities in filter(None, (state.npcs, state.players)):
        for index in np.flatnonzero(entities.alive).tolist():
            x, y = ((int(each[index]) - first + 0.5) * scale for each in (entities.col, entities.row))
            rim = WOUND if entities.damage[index] else OUTLINE
            if entities is state.players:
                box = (x - radius, y - radius, x + radius, y + radius)
                draw.ellipse(box, team_colour(index // game.team_size), rim)
            else:
                corners = [(x - radius, y), (x, y - radius), (x + radius, y), (x, y + radius)]
                draw.polygon(corners, NPC_COLOURS[Kind(int(entities.kind[index]))], rim)
    return np.array(image)


def _ground(game: Options, state: NMMOState, params: NMMOParams, shown: slice) -> np.ndarray:
    """`uint8[row, col, 3]`: the colours of the `shown` rows and columns, tinted where the fog hurts."""
    ground = np.array([MATERIAL_COLOURS[material] for material in Material], float)[state.tiles[shown, shown]]
    if params.fog_onset is not None:
        rows, cols = np.mgrid[shown, shown].astype(np.int32)
        damage = np.asarray(fog_damage(game, params, state.steps, rows, cols))[..., None]
        opacity = np.where(damage > 0, np.minimum(0.45 + damage / 50, 0.8), 0)
        ground += (FOG - ground) * opacity
    return ground.astype(np.uint8)
