"""The original's config classes. A config is a size, such as Medium, mixed with the systems that are on."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from jaxenv.compat.nmmo2.fields import CONVERTED, FIXED, RENAMED, game_options
from jaxenv.games.nmmo import NMMO

# The values of COMBAT_DAMAGE_FORMULA, which in the original are functions.
alt_combat_damage_formula = "subtract"
original_combat_damage_formula = "ratio"


class Config:
    """It has the original's fields. Set one in a subclass, or with `set` before the Env is made."""

    TEAMS: Mapping[Any, Sequence[int]] | None = None
    """Each team's agents. Teams must be of one size, and hold consecutive agents."""

    GAME_PACKS: Sequence[tuple[type, float]] | None = None
    """Classes of `game_api` with their weights. Each episode draws one."""

    CURRICULUM_FILE_PATH: str | None = None
    """The original's pickled list of TaskSpecs, or a curriculum's TOML file."""

    CURRICULUM_FUNCTIONS: Sequence[Callable[..., Any]] = ()
    """Your own `eval_fn`s that the pickle names. The original imports them, but here no file can."""

    TASK_EMBED_DIM = 4096
    """The length of the observation's `Task`."""

    PROVIDE_ACTION_TARGETS = True
    """Whether the observation has `ActionTargets`."""

    OPTIONS: Mapping[str, Any] = MappingProxyType({})
    """Any options of jaxenv's game, such as `mended_tasks`. They win over the other fields."""

    env_initialized = False
    """Whether an Env has read the fields."""

    def __getattr__(self, name: str) -> Any:
        """The defaults of the fields that no class sets."""
        if name in RENAMED:
            return getattr(NMMO, RENAMED[name])
        if name in CONVERTED | FIXED:
            return (CONVERTED | FIXED)[name]
        raise AttributeError(f"{type(self).__name__} has no field {name}")

    def __setattr__(self, name: str, value: Any) -> None:
        if self.env_initialized and name.isupper():
            raise ValueError(f"Cannot set {name} after the Env has been made")
        super().__setattr__(name, value)

    def set(self, name: str, value: Any) -> None:
        """Set one field."""
        setattr(self, name, value)

    def override(self, **fields: Any) -> None:
        """Set several fields, which must exist."""
        for name, value in fields.items():
            getattr(self, name)
            self.set(name, value)

    @property
    def POSSIBLE_AGENTS(self) -> list[int]:
        """The agents' ids, from 1."""
        return list(range(1, self.PLAYER_N + 1))

    @property
    def MAP_BORDER(self) -> int:
        """The tiles of void on each side of the playable square."""
        return (self.MAP_SIZE - self.MAP_CENTER) // 2

    @property
    def PLAYER_VISION_DIAMETER(self) -> int:
        """The side of the window of tiles."""
        return 2 * self.PLAYER_VISION_RADIUS + 1

    @property
    def MAP_N_OBS(self) -> int:
        """The rows of the Tile table."""
        return self.PLAYER_VISION_DIAMETER**2

    @property
    def INVENTORY_N_OBS(self) -> int:
        """The rows of the Inventory table."""
        return self.ITEM_INVENTORY_CAPACITY

    def as_options(self) -> dict[str, Any]:
        """The options of jaxenv's game. A field that would have no effect here raises a ValueError."""
        for name, value in FIXED.items():
            if getattr(self, name) != value:
                allowed = "left out" if value is None else value
                raise ValueError(f"The drop-in cannot change {name}, which must be {allowed}")
        return {**game_options({name: getattr(self, name) for name in RENAMED | CONVERTED}), **self.OPTIONS}


# Each system is switched on by mixing its class in.


class Terrain:
    """Generated terrain."""

    TERRAIN_SYSTEM_ENABLED = True


class Resource:
    """Food and water."""

    RESOURCE_SYSTEM_ENABLED = True


class Combat:
    """Attacks."""

    COMBAT_SYSTEM_ENABLED = True


class NPC:
    """Creatures that no agent controls."""

    NPC_SYSTEM_ENABLED = True


class Progression:
    """Experience and levels."""

    PROGRESSION_SYSTEM_ENABLED = True


class Item:
    """Inventories."""

    ITEM_SYSTEM_ENABLED = True


class Equipment:
    """Armour, weapons, tools and ammunition."""

    EQUIPMENT_SYSTEM_ENABLED = True


class Profession:
    """Harvests."""

    PROFESSION_SYSTEM_ENABLED = True


class Exchange:
    """Gold and the market."""

    EXCHANGE_SYSTEM_ENABLED = True


class Communication:
    """Tokens between agents."""

    COMMUNICATION_SYSTEM_ENABLED = True


class AllGameSystems(
    Terrain, Resource, Combat, NPC, Progression, Item, Equipment, Profession, Exchange, Communication
):
    """Every system."""


class Small(Config):
    """64 players on 32x32 tiles, for 128 ticks."""

    PLAYER_N = 64
    MAP_SIZE = 64
    MAP_CENTER = 32
    HORIZON = 128
    TERRAIN_LOG_INTERPOLATE_MIN = 0
    NPC_N = 32
    NPC_LEVEL_MAX = 5
    PROGRESSION_SPAWN_CLUSTERS = 4
    PROGRESSION_SPAWN_UNIFORMS = 16


class Medium(Config):
    """128 players on 128x128 tiles, for 1,024 ticks."""


class Large(Config):
    """1,024 players on 1024x1024 tiles, for 8,192 ticks."""

    PLAYER_N = 1024
    MAP_SIZE = 1056
    MAP_CENTER = 1024
    HORIZON = 8192
    NPC_N = 1024
    NPC_LEVEL_MAX = 15
    PROGRESSION_SPAWN_CLUSTERS = 1024
    PROGRESSION_SPAWN_UNIFORMS = 4096


class Default(Medium, AllGameSystems):
    """The medium size with every system."""
