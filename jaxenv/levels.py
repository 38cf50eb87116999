"""What a game needs to offer levels of its own."""

from jaxenv.core.levels import (
    ENDLESS,
    MOST_ENTRIES,
    LevelGenerator,
    LevelPool,
    Levels,
    LevelStore,
    checked_ids,
    count_levels,
)
from jaxenv.core.pool_check import require_own_pool
from jaxenv.wrappers.level_catalog import LevelCatalog, NewLevels, digest_of

__all__ = [
    "ENDLESS",
    "MOST_ENTRIES",
    "LevelCatalog",
    "LevelGenerator",
    "LevelPool",
    "LevelStore",
    "Levels",
    "NewLevels",
    "checked_ids",
    "count_levels",
    "digest_of",
    "require_own_pool",
]
