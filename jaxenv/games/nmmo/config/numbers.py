"""The numbers of the rules, with the original's defaults. Each is an option and a field of `params`."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from jaxenv import LevelPool, Params
from jaxenv.games.nmmo.config.chance import Chance
from jaxenv.games.nmmo.config.constants import MAX_VALUE
from jaxenv.games.nmmo.config.task_arrays import TaskPool
from jaxenv.games.nmmo.config.vocabulary import Style
from jaxenv.kit import checked_like, is_traced

BY_STYLE = ("base_damage", "level_damage")  # one number, or one for each style


def within(default: Any, low: float = 0, high: float = MAX_VALUE) -> Any:
    """A dataclass field with a default, and the least and the greatest value that it accepts."""
    return field(default=default, metadata={"limits": (low, high)})


def share(default: float) -> float:
    """A dataclass field that is from 0 to 1."""
    return within(default, 0, 1)


@dataclass(frozen=True, kw_only=True)
class Numbers:
    """The options that are also `params`, and so change without a recompile."""

    max_health: int = within(100, 1)
    """The health with which players and NPCs start, and above which they never heal."""

    health_increment: int = within(0)
    """The health that a player gains on every tick, fed or not."""

    max_resource: int = within(100, 1)
    """The most food, and the most water, that a player holds. It starts with that much."""

    depletion: int = within(5)
    """The food, and the water, that a player uses up on each tick."""

    harvest_restore: int = within(100)
    """The food that foliage gives, and the water that a tick beside water gives."""

    regen_above: int = within(50)
    """A player heals while its food and its water both exceed this."""

    regen: int = within(10)
    """The health that such a player gains on each tick."""

    starvation: int = within(10)
    """The health lost on each tick without food."""

    dehydration: int = within(10)
    """The health lost on each tick without water."""

    resilience: float = share(0.5)
    """The share of `starvation` and `dehydration` that a resilient player suffers."""

    foliage_regrowth: float = share(0.025)
    """The chance, on each tick, that harvested foliage grows back."""

    ore_regrowth: float = share(0.1)
    """The same chance for ore."""

    tree_regrowth: float = share(0.105)
    """The same chance for a tree."""

    crystal_regrowth: float = share(0.1)
    """The same chance for a crystal."""

    herb_regrowth: float = share(0.02)
    """The same chance for a herb."""

    fish_regrowth: float = share(0.02)
    """The same chance for fish."""

    weapon_drop: float = share(0.025)
    """The chance that a harvest of ammunition also yields a weapon."""

    level_thresholds: tuple[int, ...] = within((0, 90, 217, 373, 553, 754, 974, 1212, 1467, 1737))
    """The experience that each level needs, from level 1 on. In `params` their count is fixed."""

    combat_xp: int = within(6)
    """The experience that an attack earns in its style."""

    ammunition_xp: int = within(15)
    """The experience for harvesting ore, a tree or a crystal."""

    consumable_xp: int = within(30)
    """The experience for harvesting fish or a herb."""

    spawn_immunity: int = within(20)
    """The age, in ticks, below which a player cannot be attacked by another player."""

    combat_lock: int = within(3)
    """For so many ticks after a fight, a player can do nothing with items or gold."""

    base_damage: int | tuple[int, ...] = within(10)
    """A player's attack before levels and equipment. It is one number, or one for each Style."""

    level_damage: int | tuple[int, ...] = within(5)
    """The attack that each level in the style adds. It is one number, or one for each Style."""

    base_defense: int = within(0)
    """A player's defence before levels and equipment. It needs the progression system."""

    level_defense: int = within(5)
    """The defence that each level of a player's best skill adds."""

    weapon_base: int = within(5)
    """A weapon adds `weapon_base + weapon_level * level` to attacks in its style."""

    weapon_level: int = within(5)
    """The attack that each level of a weapon adds."""

    ammunition_base: int = within(5)
    """Ammunition adds `ammunition_base + ammunition_level * level` to attacks in its style."""

    ammunition_level: int = within(10)
    """The attack that each level of ammunition adds."""

    armor_base: int = within(0)
    """A piece of armour adds `armor_base + armor_level * level` to the defence."""

    armor_level: int = within(3)
    """The defence that each level of a piece of armour adds."""

    tool_base: int = within(15)
    """A tool that is held adds `tool_base + tool_level * level` to the defence."""

    tool_level: int = within(0)
    """The defence that each level of a tool adds."""

    consumable_base: int = within(50)
    """A ration restores `consumable_base + consumable_level * level` food and water, and a potion that much
    health."""

    consumable_level: int = within(5)
    """What each level of a ration or a potion restores."""

    start_gold: int = within(1)
    """The gold with which a player starts."""

    listing_duration: int = within(3)
    """The steps in which a listed item can be bought, before the listing lapses."""

    npc_base_damage: float = within(0.0)
    """An NPC's attack is `npc_base_damage + npc_level_damage * strength`, rounded down. Its strength is its
    level less a random fraction."""

    npc_level_damage: float = within(8.0)
    """The attack that each unit of an NPC's strength adds."""

    npc_base_defense: float = within(0.0)
    """An NPC's defence is `npc_base_defense + npc_level_defense * strength`, rounded down."""

    npc_level_defense: float = within(8.0)
    """The defence that each unit of an NPC's strength adds."""

    fog_onset: int | None = within(None, 1)
    """The tick at which the death fog sets in, or None for no fog."""

    fog_speed: float = within(1.0, 0, 100)
    """The tiles by which the fog advances on each tick."""

    fog_final_size: int = within(8)
    """The fog never reaches the tiles within this distance of the centre."""

    death_reward: float = within(-1.0, -1e6, 1e6)
    """What dying pays in a game with `tasks`, in place of the task's reward for that tick."""

    respawn_freeze: int = within(10)
    """For so many ticks after it has respawned, a player can neither act nor be hurt."""

    earliest_win: int = within(0)
    """The tick before which nobody wins by `win_by`."""


class NMMOParams(Params, Numbers, kw_only=True):  # type: ignore[misc]
    """The pool of maps, and the game's Numbers as int32 or float32 arrays."""

    tasks: TaskPool | None = None
    """The curriculum, in a game with `tasks`. Each of the `levels` is then the id of a task."""

    maps: LevelPool | None = None
    """In such a game, the maps, of which each episode draws one."""

    chance: Chance | None = None
    """Outcomes that the next step takes in place of its own draws."""

    limits: ClassVar = {
        "max_steps": (1, MAX_VALUE),  # an observation holds the tick as int16
        **{option.name: option.metadata["limits"] for option in dataclasses.fields(Numbers)},
    }

    def checked(self, name: str, value: Any) -> Any:
        """A new value for a field, checked. Fog may be switched on, and one damage stands for every style."""
        if name == "fog_onset" and self.fog_onset is None and value is not None:
            return checked_like(np.int32(0), "params.fog_onset", value, self.limits[name])
        if name == "tasks" and not (isinstance(value, TaskPool) and self.tasks is not None):
            raise ValueError("params.tasks takes only the params.tasks of another game, in a game with tasks")
        if name in BY_STYLE and np.isscalar(value):
            value = [value] * len(Style)
        checked = super().checked(name, value)
        if name == "level_thresholds" and not is_traced(value):
            require_rising(np.asarray(value).tolist())
        return checked

    @property
    def numbers(self) -> Self:
        """A copy with the Numbers alone, for code that would otherwise have to carry the pools along."""
        return dataclasses.replace(self, levels=None, opponents=None, chance=None, tasks=None, maps=None)

    @property
    def given(self) -> Chance:
        """`chance`, or a Chance that leaves everything to be drawn."""
        return Chance() if self.chance is None else self.chance


def require_rising(thresholds: list[int]) -> None:
    """Raise a ValueError unless the experience that the levels need starts at 0 and rises."""
    if thresholds[:1] != [0] or thresholds != sorted(set(thresholds)):
        raise ValueError("level_thresholds must rise from 0")
