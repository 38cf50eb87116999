"""The competition's settings, under the kit's names."""

from typing import Any

from jaxenv.games.nmmo import NMMO
from jaxenv.games.nmmo.config.presets import PRESETS
from jaxenv.kit import unknown

TABLE_ROWS = 170
"""The rows of the kit's Item and Market tables. It has as many tokens."""


_OPTION_OF = {
    "HORIZON": "max_steps",
    "PLAYER_N": "players",
    "NPC_N": "npcs",
    "MAP_CENTER": "map_center",
    "PLAYER_VISION_RADIUS": "vision",
    "PLAYER_DEATH_FOG": "fog_onset",
    "PLAYER_DEATH_FOG_SPEED": "fog_speed",
    "PLAYER_DEATH_FOG_FINAL_SIZE": "fog_final_size",
    "COMBAT_FRIENDLY_FIRE": "friendly_fire",
    "TERRAIN_WATER": "water_height",
    "PLAYER_N_OBS": "entity_rows",
    "MAP_BORDER": "map_border",
    "NPC_LEVEL_MIN": "npc_min_level",
    "NPC_LEVEL_MAX": "npc_max_level",
}

_SYSTEMS = (
    "TERRAIN",
    "RESOURCE",
    "COMBAT",
    "PROGRESSION",
    "NPC",
    "ITEM",
    "EQUIPMENT",
    "PROFESSION",
    "EXCHANGE",
    "COMMUNICATION",
)

# What scripts read, and cannot change under these names.
_FIXED = {
    **{f"{system}_SYSTEM_ENABLED": True for system in _SYSTEMS},
    **dict.fromkeys(("ITEM_N_OBS", "EXCHANGE_N_OBS", "COMMUNICATION_NUM_TOKENS"), TABLE_ROWS),
    **dict.fromkeys(("COMBAT_MELEE_REACH", "COMBAT_RANGE_REACH", "COMBAT_MAGE_REACH"), NMMO.reach),
    "COMBAT_WEAKNESS_MULTIPLIER": NMMO.weakness_multiplier,
    "ITEM_INVENTORY_CAPACITY": PRESETS["competition2022"]["inventory_size"] + 1,  # the kit counts the gold
    "PLAYER_BASE_HEALTH": NMMO.max_health,
    "RESOURCE_BASE": NMMO.max_resource,
}
_DERIVED = ("MAP_SIZE", "PLAYER_POLICIES", "PLAYER_TEAM_SIZE", "PLAYER_VISION_DIAMETER")
_FixedFields: Any = type("_FixedFields", (), _FIXED)


class CompetitionConfig(_FixedFields):
    """The settings of an episode. Change a field on an instance or in a subclass."""

    PLAYERS: list[object] = [None] * 16
    """An entry for each team, 16 by default. Only its length counts."""

    MAP_N: int = 40
    """The number of generated maps."""

    OPTIONS: dict[str, Any]
    """Any options of the game. They override the other fields."""

    HORIZON: int = NMMO.max_steps
    """The ticks after which an episode ends."""

    PLAYER_N: int = NMMO.players
    """The number of players in all the teams together."""

    NPC_N: int = NMMO.npcs
    """The most NPCs that live at once."""

    MAP_CENTER: int = NMMO.map_center
    """The side of the playable square in tiles, less 1."""

    PLAYER_VISION_RADIUS: int = NMMO.vision
    """The distance in tiles to which a player sees."""

    PLAYER_DEATH_FOG: int | None = PRESETS["competition2022"]["fog_onset"]
    """The tick on which the fog starts to close in, or None for no fog."""

    PLAYER_DEATH_FOG_SPEED: float = PRESETS["competition2022"]["fog_speed"]
    """The tiles by which the fog advances on each tick."""

    PLAYER_DEATH_FOG_FINAL_SIZE: int = PRESETS["competition2022"]["fog_final_size"]
    """The distance in tiles from the map's centre at which the fog stops."""

    COMBAT_FRIENDLY_FIRE: bool = False
    """Whether teammates can attack each other."""

    TERRAIN_WATER: float = PRESETS["competition2022"]["water_height"]
    """Generated terrain is water up to this height, on a scale from 0 to 1."""

    PLAYER_N_OBS: int = NMMO.entity_rows
    """The rows of the Entity table."""

    MAP_BORDER: int = NMMO.map_border
    """The width in tiles of the border round the playable square."""

    NPC_LEVEL_MIN: int = NMMO.npc_min_level
    """The level of the NPCs at the map's edge."""

    NPC_LEVEL_MAX: int = NMMO.npc_max_level
    """The level of those at its centre."""

    RENDER: bool = False
    """For scripts to pass to `RollOut.run`."""

    SAVE_REPLAY: str | bool | None = False
    """A name, under which `RollOut` saves each episode as a GIF. True stands for "replay"."""

    def __init__(self) -> None:
        self.PLAYERS = list(self.PLAYERS)
        self.OPTIONS = dict(getattr(self, "OPTIONS", {}))

    @property
    def MAP_SIZE(self) -> int:
        """The side of the map in tiles, with its border."""
        return self.game().map_size

    @property
    def PLAYER_POLICIES(self) -> int:
        """The number of teams."""
        return len(self.PLAYERS)

    @property
    def PLAYER_TEAM_SIZE(self) -> int:
        """The players of each team."""
        return self.PLAYER_N // len(self.PLAYERS)

    @property
    def PLAYER_VISION_DIAMETER(self) -> int:
        """The side in tiles of the square that a player sees."""
        return 2 * self.PLAYER_VISION_RADIUS + 1

    def game(self) -> NMMO:
        """The environment that these settings describe. A field that would have no effect raises."""
        self._check_fields()
        options: dict[str, Any] = {
            **{option: getattr(self, field) for field, option in _OPTION_OF.items()},
            "team_size": self.PLAYER_TEAM_SIZE,
            "map": f"generated:{self.MAP_N}",
            **self.OPTIONS,
        }
        game = NMMO(preset="competition2022", market_rows=TABLE_ROWS, tokens=TABLE_ROWS, **options)
        has_all_tables = not game.disabled and game.observation == "tables"
        has_whole_teams = game.num_teams == len(self.PLAYERS)
        if not (has_all_tables and has_whole_teams):
            raise ValueError(
                "The team API needs every system, the tables, and a whole team for each of PLAYERS"
            )
        return game

    def _check_fields(self) -> None:
        known = [*_OPTION_OF, "PLAYERS", "MAP_N", "OPTIONS", "RENDER", "SAVE_REPLAY"]
        others = [name for name in dir(self) if name.isupper() and name not in (*known, *_DERIVED, *_FIXED)]
        # A script that only switches something off, such as LOG_ENV, asks for what it gets.
        if switched_on := [name for name in others if getattr(self, name) not in (False, None)]:
            raise ValueError(unknown("config field", switched_on[0], known))
        for name, value in _FIXED.items():
            if getattr(self, name) == value:
                continue
            if name.endswith("_SYSTEM_ENABLED"):
                raise ValueError(
                    f"{name}: the team API needs every system; use jaxenv.adapters.teams instead"
                )
            raise ValueError(f"{name} can be read and not changed. Give the game's own option in OPTIONS.")
