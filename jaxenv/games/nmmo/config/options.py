"""The game's options with the original's defaults, their checks, and the presets."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias, get_args

import numpy as np

from jaxenv import Params
from jaxenv.games.nmmo.config import (
    MAX_CENTER,
    MAX_INVENTORY,
    MAX_LEVEL,
    MAX_NPCS,
    MAX_PLAYERS,
    MAX_VALUE,
    NEEDS,
    Style,
    System,
)
from jaxenv.games.nmmo.config.chance import Chance
from jaxenv.kit import checked_like, is_traced, require_bool, require_choice, require_int, require_number

Preset: TypeAlias = Literal["default", "small", "large", "competition2022"]

_BY_STYLE = ("base_damage", "level_damage")  # one number, or one for each style


def _within(default: Any, low: float = 0, high: float = MAX_VALUE) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


def _share(default: float) -> float:
    return _within(default, 0, 1)


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """The options that are also `params`, and so change without a recompile."""

    max_health: int = _within(100, 1)
    health_increment: int = _within(0)  # on every tick
    max_resource: int = _within(100, 1)  # of food, and of water
    depletion: int = _within(5)
    harvest_restore: int = _within(100)
    regen_above: int = _within(50)  # food and water must both exceed it
    regen: int = _within(10)
    starvation: int = _within(10)
    dehydration: int = _within(10)
    resilience: float = _share(0.5)  # what is left of those two for a resilient player

    foliage_regrowth: float = _share(0.025)
    ore_regrowth: float = _share(0.1)
    tree_regrowth: float = _share(0.105)
    crystal_regrowth: float = _share(0.1)
    herb_regrowth: float = _share(0.02)
    fish_regrowth: float = _share(0.02)
    weapon_drop: float = _share(0.025)

    level_thresholds: tuple[int, ...] = _within((0, 90, 217, 373, 553, 754, 974, 1212, 1467, 1737))
    combat_xp: int = _within(6)
    ammunition_xp: int = _within(15)
    consumable_xp: int = _within(30)

    spawn_immunity: int = _within(20)
    combat_lock: int = _within(3)
    base_damage: int | tuple[int, ...] = _within(10)  # one number, or one for each style
    level_damage: int | tuple[int, ...] = _within(5)
    base_defense: int = _within(0)
    level_defense: int = _within(5)

    weapon_base: int = _within(5)
    weapon_level: int = _within(5)
    ammunition_base: int = _within(5)
    ammunition_level: int = _within(10)
    armor_base: int = _within(0)
    armor_level: int = _within(3)
    tool_base: int = _within(15)
    tool_level: int = _within(0)
    consumable_base: int = _within(50)
    consumable_level: int = _within(5)

    start_gold: int = _within(1)
    listing_duration: int = _within(3)

    npc_base_damage: float = _within(0.0)
    npc_level_damage: float = _within(8.0)
    npc_base_defense: float = _within(0.0)
    npc_level_defense: float = _within(8.0)

    fog_onset: int | None = _within(None, 1)  # None: no fog
    fog_speed: float = _within(1.0, 0, 100)
    fog_final_size: int = _within(8)


class NMMOParams(Params, Numbers, kw_only=True):  # type: ignore[misc]
    chance: Chance | None = None  # outcomes that the next step takes in place of its own draws

    limits: ClassVar = {
        "max_steps": (1, MAX_VALUE),  # an observation holds the tick as int16
        **{option.name: option.metadata["limits"] for option in dataclasses.fields(Numbers)},
    }

    def checked(self, name: str, value: Any) -> Any:
        if name == "fog_onset" and self.fog_onset is None and value is not None:
            return checked_like(np.int32(0), "params.fog_onset", value, self.limits[name])
        if name in _BY_STYLE and np.isscalar(value):
            value = [value] * len(Style)
        checked = super().checked(name, value)
        if name == "level_thresholds" and not is_traced(value):
            _require_rising(np.asarray(value).tolist())
        return checked

    @property
    def given(self) -> Chance:
        return Chance() if self.chance is None else self.chance


@dataclass(frozen=True, kw_only=True)
class Options(Numbers):
    """Every option that the rules read. Those declared here are compiled in."""

    players: int = _within(128, 1, MAX_PLAYERS)
    team_size: int = _within(1, 1, MAX_PLAYERS)  # teams hold consecutive players
    spawn: Literal["random", "spaced"] = "random"
    disabled: tuple[System, ...] = ()  # and with them every system that needs one of them

    map_center: int = _within(128, 8, MAX_CENTER)  # the playable square's side, less 1
    map_border: int = _within(16, 2, 64)
    redraw_resources: bool = True
    water_height: float = _share(0.3)
    grass_height: float = _share(0.7)
    foliage_height: float = _share(0.85)
    least_blend: float = _within(0.01, 1e-6, 1)  # how far the first map blends its layers of noise
    flip_seed: bool = False  # another set of height fields, for evaluation
    clusters: int = _within(64)  # of ore, of trees and of crystals
    uniforms: int = _within(256)  # herbs, and fish
    extra_resources: bool = True

    npcs: int = _within(128, 1, MAX_NPCS)
    npc_attempts: int = _within(25, 1, MAX_NPCS)
    npc_min_level: int = _within(1, 0, MAX_LEVEL)
    npc_max_level: int = _within(10, 0, MAX_LEVEL)
    npc_neutral_from: float = _share(0.5)
    npc_hostile_from: float = _share(0.8)

    vision: int = _within(7, 1, 15)
    reach: int = _within(3, 0, 15)
    damage_formula: Literal["subtract", "ratio"] = "subtract"
    weakness_multiplier: float = _within(1.5, 0, 100)
    least_damage_share: float = _share(0.25)
    friendly_fire: bool = True
    exclusive_tiles: bool = False
    immortal: bool = False
    resilient_share: float = _share(0.0)
    allow_gifts: bool = True
    inventory_size: int = _within(12, 1, MAX_INVENTORY)
    tokens: int = _within(127, 1, 1024)

    entity_rows: int = _within(100, 1, 1024)
    market_rows: int = _within(384, 1, 8192)
    observe_fog: bool = False
    blank_at_death: bool = False

    def has(self, system: System) -> bool:
        return system not in self.disabled

    @property
    def map_size(self) -> int:
        return self.map_center + 2 * self.map_border

    @property
    def num_teams(self) -> int:
        return self.players // self.team_size

    def _check_options(self) -> None:
        for option in dataclasses.fields(Options):
            object.__setattr__(self, option.name, _checked(option, getattr(self, option.name)))
        thresholds = list(self.level_thresholds)
        _require_rising(thresholds)
        problems = {
            f"level_thresholds has more than {MAX_LEVEL} levels": len(thresholds) > MAX_LEVEL,
            f"{self.players} players do not make whole teams of {self.team_size}": self.players
            % self.team_size,
            f"map_center must be even, not {self.map_center}": self.map_center % 2,
            f"map_border must exceed vision, which is {self.vision}": self.map_border <= self.vision,
            f"reach must not exceed vision, which is {self.vision}": self.reach > self.vision,
            "npc_min_level must not exceed npc_max_level": self.npc_min_level > self.npc_max_level,
            "observe_fog needs a fog_onset": self.observe_fog and self.fog_onset is None,
        }
        for problem in filter(problems.get, problems):
            raise ValueError(problem)

    def numbers(self) -> dict[str, Any]:
        """The fields of Numbers, as arrays."""
        values = {option.name: getattr(self, option.name) for option in dataclasses.fields(Numbers)}
        return {
            name: np.asarray(value, np.float32 if isinstance(value, float) else np.int32)
            for name, value in values.items()
            if value is not None
        }


def _require_rising(thresholds: list[int]) -> None:
    if thresholds[:1] != [0] or thresholds != sorted(set(thresholds)):
        raise ValueError("level_thresholds must rise from 0")


def _checked(option: dataclasses.Field[Any], value: Any) -> Any:
    name, kind = option.name, option.type
    listed = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if name == "disabled":
        named = [each.strip().lower() if isinstance(each, str) else each for each in listed]
        for each in named:
            require_choice("system", each, get_args(System))
        return tuple(each for each in get_args(System) if {each, *NEEDS.get(each, ())} & {*named})
    if kind is bool:
        return require_bool(name, value)
    if "limits" not in option.metadata:
        return value  # a keyword, which Environment checks
    low, high = option.metadata["limits"]
    if kind is float:
        return require_number(name, value, low, high)
    if name in _BY_STYLE:
        if len(listed) not in (1, len(Style)):
            raise ValueError(f"{name} must be one number, or one for each of the three styles, not {value!r}")
        listed *= len(Style) // len(listed)
    elif name != "level_thresholds":
        return None if value is None and option.default is None else require_int(name, value, low, high)
    return tuple(require_int(name, each, low, high) for each in listed)


PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "small": {
        **{"players": 64, "map_center": 32, "max_steps": 128, "least_blend": 1.0},
        **{"npcs": 32, "npc_max_level": 5, "clusters": 4, "uniforms": 16},
    },
    "large": {
        **{"players": 1024, "map_center": 1024, "max_steps": 8192},
        **{"npcs": 1024, "npc_max_level": 15, "clusters": 1024, "uniforms": 4096},
    },
    "competition2022": {
        **{"team_size": 8, "spawn": "spaced", "friendly_fire": False, "exclusive_tiles": True},
        **{"map": "generated:40", "redraw_resources": False, "extra_resources": False, "water_height": 0.29},
        **{"fog_onset": 240, "fog_speed": 1 / 16, "fog_final_size": 15},
        **{"damage_formula": "ratio", "base_damage": 7, "spawn_immunity": 0, "combat_lock": 0},
        **{"weapon_base": 0, "weapon_level": 10, "ammunition_base": 0},
        **{"armor_level": 4, "tool_base": 0, "tool_level": 4, "inventory_size": 11},
        **{"combat_xp": 1, "ammunition_xp": 1, "consumable_xp": 5},
        "level_thresholds": (0, *(10 * 2**level for level in range(9))),
        **{"herb_regrowth": 0.01, "fish_regrowth": 0.01},
        **{"npc_base_damage": 17, "npc_level_damage": 20, "npc_level_defense": 20},
        "reward": "death",
    },
}
