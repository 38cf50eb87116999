"""The competition's settings, under the kit's names."""

from typing import Any

from jaxenv.games.nmmo import NMMO
from jaxenv.games.nmmo.config.presets import PRESETS
from jaxenv.kit import unknown

TABLE_ROWS = 170  # of the kit's Item and Market tables; it has as many tokens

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
}


class CompetitionConfig:
    """Change a field on an instance or in a subclass. `OPTIONS` takes any option of the game."""

    PLAYERS: list[Any]  # only its length counts: the number of teams
    MAP_N: int = 40
    OPTIONS: dict[str, Any]

    HORIZON: int = NMMO.max_steps
    PLAYER_N: int = NMMO.players
    NPC_N: int = NMMO.npcs
    MAP_CENTER: int = NMMO.map_center
    PLAYER_VISION_RADIUS: int = NMMO.vision
    PLAYER_DEATH_FOG: int | None = PRESETS["competition2022"]["fog_onset"]
    PLAYER_DEATH_FOG_SPEED: float = PRESETS["competition2022"]["fog_speed"]
    PLAYER_DEATH_FOG_FINAL_SIZE: int = PRESETS["competition2022"]["fog_final_size"]
    COMBAT_FRIENDLY_FIRE: bool = False
    TERRAIN_WATER: float = PRESETS["competition2022"]["water_height"]

    def __init__(self) -> None:
        self.PLAYERS = list(getattr(self, "PLAYERS", [None] * 16))
        self.OPTIONS = dict(getattr(self, "OPTIONS", {}))

    @property
    def MAP_SIZE(self) -> int:
        return self.game().map_size

    def game(self) -> NMMO:
        known = [*_OPTION_OF, "PLAYERS", "MAP_N", "OPTIONS"]
        for name in dir(self):
            # A script that only switches something off, such as RENDER, asks for what it gets.
            if (
                name.isupper()
                and name not in (*known, "MAP_SIZE")
                and getattr(self, name) not in (False, None)
            ):
                raise ValueError(unknown("config field", name, known))
        for name in (name for name in dir(self) if name.endswith("_SYSTEM_ENABLED")):
            raise ValueError(f"{name}: the team API needs every system; use jaxenv.adapters.teams instead")
        options: dict[str, Any] = {
            **{option: getattr(self, field) for field, option in _OPTION_OF.items()},
            "team_size": self.PLAYER_N // len(self.PLAYERS),
            "map": f"generated:{self.MAP_N}",
            **self.OPTIONS,
        }
        game = NMMO(preset="competition2022", market_rows=TABLE_ROWS, tokens=TABLE_ROWS, **options)
        if game.disabled or game.observation != "tables" or game.num_teams != len(self.PLAYERS):
            raise ValueError(
                "The team API needs every system, the tables, and a whole team for each of PLAYERS"
            )
        return game
