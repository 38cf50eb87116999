"""Scenes of our own, made from a seed on the host."""

import numpy as np

from jaxenv.games.drive.levels.generator.layouts import LAYOUTS
from jaxenv.games.drive.levels.generator.traffic import traffic
from jaxenv.games.drive.levels.level import LogCapacity
from jaxenv.games.drive.levels.polylines import thinned
from jaxenv.games.drive.levels.roads import Capacity
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.kit import require_choice, require_int

CAPACITY = Capacity(segments=720, cells=1700, lane_points=450)  # which every generated scene fits
LOG_CAPACITY = LogCapacity(objects=25)

_KINDS = ("junction", "curve", "junction", "merge")


def generate_scene(seed: int, kind: str | None = None) -> Scene:
    """A scene with roads and logged traffic, which is always the same for the same arguments.

    Each goal ends a log that keeps clear of every edge and every other object.

    Args:
        seed: An integer from 0 up.
        kind: "junction", "curve" or "merge". By default the seed chooses, and half are junctions.
    """
    rng = np.random.default_rng(require_int("seed", seed, 0, 2**63 - 1))
    kind = _KINDS[seed % len(_KINDS)] if kind is None else kind
    require_choice("kind", kind, LAYOUTS)
    layout = LAYOUTS[kind](rng)
    angle = rng.uniform(-np.pi, np.pi)
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def turned(polylines: list[np.ndarray]) -> list[np.ndarray]:
        return [points @ rotation for points in polylines]

    roads = [(road_type, thinned((points @ rotation).tolist())) for road_type, points in layout.roads]
    routes, parking, pavements = map(turned, (layout.routes, layout.parking, layout.pavements))
    objects = traffic(rng, layout._replace(routes=routes, parking=parking, pavements=pavements))
    return Scene.build(objects, roads, sdc=len(objects) - 1, scenario_id=f"generated-{kind}-{seed}")
