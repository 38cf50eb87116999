"""Where episodes start: map files, generated terrain, and pools of either."""

from jaxenv.games.nmmo.levels.maps import Level, load_map

__all__ = ["Level", "load_map"]
