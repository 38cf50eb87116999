"""The game's options with the original's defaults, and their checks."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from jaxenv.games.nmmo.config.constants import (
    MAX_CENTER,
    MAX_INVENTORY,
    MAX_LEVEL,
    MAX_NPCS,
    MAX_PLAYERS,
    RAID_WAVE,
)
from jaxenv.games.nmmo.config.numbers import BY_STYLE, Numbers, require_rising, share, within
from jaxenv.games.nmmo.config.vocabulary import NEEDS, QUADRANTS, Landmark, Style, System
from jaxenv.kit import require_bool, require_choice, require_int, require_number


@dataclass(frozen=True, kw_only=True)
class Options(Numbers):
    """Every option that the rules read. Those declared here are compiled in."""

    players: int = within(128, 1, MAX_PLAYERS)
    """The number of players."""

    team_size: int = within(1, 1, MAX_PLAYERS)
    """The players in a team. A team holds consecutive players."""

    spawn: Literal["random", "spaced", "scattered", "circle"] = "random"
    """Teams start at "random" places on the edge, or evenly "spaced" along it in a fixed order, or on a
    "circle" halfway to the centre. If they are "scattered", each member has its own place on the edge."""

    disabled: tuple[System, ...] = ()
    """The systems that are switched off. Every system that needs one of them goes with it."""

    map_center: int = within(128, 8, MAX_CENTER)
    """The side of the playable square in tiles, less 1. It must be even."""

    map_border: int = within(16, 2, 64)
    """The tiles of void round the playable square. It must exceed `vision`."""

    redraw_resources: bool = True
    """Whether each episode scatters its own resources over a generated map."""

    water_height: float = share(0.3)
    """Generated terrain is water up to this height, on a scale from 0 to 1."""

    grass_height: float = share(0.7)
    """Above the water it is grass up to this height."""

    foliage_height: float = share(0.85)
    """Above the grass it is foliage up to this height, and then stone."""

    least_blend: float = within(0.01, 1e-6, 1)
    """How far the first generated map blends its layers of noise. Later maps blend more, up to 1."""

    flip_seed: bool = False
    """Whether to use the original's second set of height fields, which is for evaluation."""

    clusters: int = within(64)
    """The clusters of ore on a generated map, and those of trees and of crystals."""

    uniforms: int = within(256)
    """The herbs on a generated map, and the fish."""

    extra_resources: bool = True
    """Whether single tiles of water and foliage are also scattered over a generated map's grass."""

    npcs: int = within(128, 1, MAX_NPCS)
    """The most NPCs that live at once."""

    npc_attempts: int = within(25, 1, MAX_NPCS)
    """The attempts on each tick to place a new NPC. One fails if its tile is not walkable."""

    npc_min_level: int = within(1, 0, MAX_LEVEL)
    """The level of an NPC that is born on the edge."""

    npc_max_level: int = within(10, 0, MAX_LEVEL)
    """The level that NPCs approach as their birthplace nears the centre."""

    npc_neutral_from: float = share(0.5)
    """The share of the way from the edge to the centre from which NPCs are born neutral, and not passive."""

    npc_hostile_from: float = share(0.8)
    """The share of that way from which they are born hostile."""

    vision: int = within(7, 1, 15)
    """The distance in tiles to which players and NPCs see."""

    reach: int = within(3, 0, 15)
    """The distance in tiles to which they attack. It must not exceed `vision`."""

    damage_formula: Literal["subtract", "ratio"] = "subtract"
    """Whether the defence is subtracted from an attack, or scales it by `15 / (15 + defence)`."""

    weakness_multiplier: float = within(1.5, 0, 100)
    """The factor on an attack in the style that beats the target's most practised one."""

    least_damage_share: float = share(0.25)
    """The share of an attack that gets through any defence, under the formula "subtract"."""

    friendly_fire: bool = True
    """Whether teammates can attack each other."""

    exclusive_tiles: bool = False
    """Whether a player is barred from a tile on which another entity stands."""

    immortal: bool = False
    """Whether players are spared all damage, and need no food or water."""

    resilient_share: float = share(0.0)
    """The share of the players, drawn for each episode, who have `resilience` against hunger and thirst."""

    allow_gifts: bool = True
    """Whether Give and GiveGold have any effect."""

    inventory_size: int = within(12, 1, MAX_INVENTORY)
    """The items that a player can carry. A stack of ammunition counts as one."""

    tokens: int = within(127, 1, 1024)
    """The number of different messages that Comm can send."""

    entity_rows: int = within(100, 1, 1024)
    """The rows of the Entity table. Entities that do not fit are counted in `info["entities_left_out"]`."""

    market_rows: int = within(384, 1, 8192)
    """The rows of the Market table. Listings that do not fit are counted in `info["listings_left_out"]`."""

    observe_fog: bool = False
    """Whether the observation shows the fog's depth on each tile. It needs a `fog_onset`."""

    blank_at_death: bool = False
    """Whether a player's observation is blank on the step of its death, as in the original."""

    has_tasks: bool = dataclasses.field(init=False, default=False)
    """Whether the game was given `tasks`."""

    task_terms: int = within(3, 1, 16)
    """The most predicates in one task. It may have twice as many operators."""

    shared_task: bool = False
    """Whether every team gets the level's task. Otherwise one does, and the others draw theirs by weight."""

    observe_task: Literal["code", "embedding", "hidden"] = "code"
    """What a player sees of its task: a code of its predicates, the task's own embedding, or zeros."""

    mended_tasks: bool = True
    """Whether the defects of the original's predicates are mended, and impossible tasks are refused."""

    keep_deeds: bool = False
    """Whether the state keeps the details of the last step's events, as `deeds`."""

    win_by: Literal["nothing", "task", "hill", "last_team"] = "nothing"
    """What ends an episode early, with winners: a completed "task"; that, or holding a seize target at the
    end ("hill"); or that, or being the "last_team" alive."""

    seize_targets: tuple[Landmark, ...] = ()
    """The tiles that can be seized: "center", or the middle of a quadrant, from "first" to "fourth"."""

    mark_center: bool = False
    """Whether the centre is a herb in a clearing, as each seize target is."""

    respawn: Literal["never", "edge", "anywhere"] = "never"
    """Whether a player who dies comes back, and where."""

    scouts: bool = False
    """Whether four of each team stand in the four quadrants, where they only watch and send tokens."""

    npc_waves: Literal["none", "sandwich", "raid"] = "none"
    """Whether NPCs come as in the mini-game Sandwich or Radio Raid, and not each in place of a dead one."""

    inner_npcs: int = within(2, 1, MAX_NPCS)
    """In a sandwich, the soldiers that march on each team from the centre. As many come from the edge."""

    def has(self, system: System) -> bool:
        """Whether a system is switched on."""
        return system not in self.disabled

    @property
    def map_size(self) -> int:
        """The side of the whole map in tiles, with its border."""
        return self.map_center + 2 * self.map_border

    @property
    def num_teams(self) -> int:
        """The number of teams."""
        return self.players // self.team_size

    @property
    def landmarks(self) -> dict[str, tuple[int, int]]:
        """The row and the column of the centre, and of each quadrant's middle."""
        centre, offset = self.map_size // 2, self.map_center // 4
        near, far = centre - offset, centre + offset
        quadrants = (far, far), (near, far), (near, near), (far, near)
        return {"center": (centre, centre), **dict(zip(QUADRANTS, quadrants, strict=True))}

    @property
    def seize_places(self) -> list[tuple[int, int]]:
        """The row and the column of each of the `seize_targets`."""
        return [self.landmarks[name] for name in self.seize_targets]

    @property
    def outer_npcs(self) -> int:
        """In a sandwich, the soldiers that march on the centre from the edge."""
        return min(self.inner_npcs * self.num_teams, 2 * self.map_center)

    @property
    def has_status(self) -> bool:
        """Whether players can be frozen and immune."""
        return self.scouts or self.respawn != "never"

    def _check_options(self) -> None:
        for option in dataclasses.fields(Options):
            object.__setattr__(self, option.name, _checked(option, getattr(self, option.name)))
        require_rising(list(self.level_thresholds))
        if len(self.level_thresholds) > MAX_LEVEL:
            raise ValueError(f"level_thresholds has more than {MAX_LEVEL} levels")
        if self.players % self.team_size:
            raise ValueError(f"{self.players} players do not make whole teams of {self.team_size}")
        if self.map_center % 2:
            raise ValueError(f"map_center must be even, not {self.map_center}")
        if self.map_border <= self.vision:
            raise ValueError(f"map_border must exceed vision, which is {self.vision}")
        if self.reach > self.vision:
            raise ValueError(f"reach must not exceed vision, which is {self.vision}")
        if self.npc_min_level > self.npc_max_level:
            raise ValueError("npc_min_level must not exceed npc_max_level")
        if self.observe_fog and self.fog_onset is None:
            raise ValueError("observe_fog needs a fog_onset")
        self._check_mini_game()

    def _check_mini_game(self) -> None:
        if self.win_by != "nothing" and not self.has_tasks:
            raise ValueError("win_by needs tasks")
        if self.win_by == "hill" and not self.seize_targets:
            raise ValueError('win_by="hill" needs seize_targets')
        if self.scouts and self.team_size <= len(QUADRANTS):
            raise ValueError(f"scouts needs a team_size above {len(QUADRANTS)}, so that somebody can act")
        if self.npc_waves == "none":
            return
        if not self.has("npc") or self.has("equipment") or self.has("progression"):
            raise ValueError("npc_waves needs the npc system, with equipment and progression disabled")
        fighters = self.players - self.scouts * len(QUADRANTS) * self.num_teams
        soldiers = self.inner_npcs * self.num_teams + self.outer_npcs
        most = soldiers if self.npc_waves == "sandwich" else fighters + RAID_WAVE
        if most > self.npcs:
            raise ValueError(f"These npc_waves need room for {most} NPCs, and npcs is {self.npcs}")

    def numbers(self) -> dict[str, Any]:
        """The fields of Numbers, as arrays."""
        values = {option.name: getattr(self, option.name) for option in dataclasses.fields(Numbers)}
        return {
            name: np.asarray(value, np.float32 if isinstance(value, float) else np.int32)
            for name, value in values.items()
            if value is not None
        }


def _checked(option: dataclasses.Field[Any], value: Any) -> Any:
    """The value of one option in its stored form, or a ValueError."""
    name = option.name
    kind = option.type
    listed = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if name == "disabled":
        named = [each.strip().lower() if isinstance(each, str) else each for each in listed]
        for each in named:
            require_choice("system", each, get_args(System))
        return tuple(each for each in get_args(System) if {each, *NEEDS.get(each, ())} & {*named})
    if name == "seize_targets":
        named = [each.strip().lower() if isinstance(each, str) else each for each in listed]
        for each in named:
            require_choice("seize target", each, get_args(Landmark))
        return tuple(dict.fromkeys(named))
    if kind is bool:
        return require_bool(name, value)
    if "limits" not in option.metadata:
        return value  # a keyword, which Environment checks
    low, high = option.metadata["limits"]
    if kind is float:
        return require_number(name, value, low, high)
    if name in BY_STYLE:
        if len(listed) not in (1, len(Style)):
            raise ValueError(f"{name} must be one number, or one for each of the three styles, not {value!r}")
        listed *= len(Style) // len(listed)
    elif name != "level_thresholds":
        return None if value is None and option.default is None else require_int(name, value, low, high)
    return tuple(require_int(name, each, low, high) for each in listed)
