"""What reward wrappers read of the original's world: the tick, the players and the log. It is read-only."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from jaxenv.compat.nmmo2.event_log import EventLog, events_between
from jaxenv.games.nmmo import ENTITY_COLUMNS, ITEM_COLUMNS, Skill, Style


class Value(NamedTuple):
    """One column of a player's row."""

    val: int


class Player:
    """Each column of the Entity table is an attribute, as in `player.food.val`. It follows the episode."""

    def __init__(self, realm: "Realm", ent_id: int) -> None:
        self._realm = realm
        self.ent_id = ent_id

    def __getattr__(self, name: str) -> Value:
        if name not in ENTITY_COLUMNS:
            raise AttributeError(f"The drop-in's players have no {name}")
        return Value(int(self._realm.frame.players[self.ent_id - 1, ENTITY_COLUMNS.index(name)]))

    @property
    def alive(self) -> bool:
        """Whether it has health left."""
        return self.health.val > 0

    @property
    def pos(self) -> tuple[int, int]:
        """Its row and its column."""
        return self.row.val, self.col.val

    @property
    def level(self) -> int:
        """Its highest level in any skill."""
        return max(getattr(self, f"{skill.name.lower()}_level").val for skill in Skill)

    @property
    def attack_level(self) -> int:
        """Its highest level in a style."""
        return max(getattr(self, f"{style.name.lower()}_level").val for style in Style)

    @property
    def resources(self) -> Any:
        """Its `health`, `food` and `water`, and as `health_restore` what those two did to it on this tick."""
        restored = int(self._realm.frame.health_restore[self.ent_id - 1])
        return SimpleNamespace(health=self.health, food=self.food, water=self.water, health_restore=restored)

    @property
    def history(self) -> Any:
        """Its `damage_received`, `damage_inflicted` and `player_kills` so far. The last counts NPCs too."""
        events = {name: int(each[self.ent_id - 1]) for name, each in self._realm.frame.state.events.items()}
        return SimpleNamespace(
            damage_received=events["damage_taken"],
            damage_inflicted=int(self._realm.damage_inflicted[self.ent_id - 1]),
            player_kills=events["kill_player"] + events["kill_npc"],
        )

    @property
    def inventory(self) -> Any:
        """It has only `equipment`, with the totals of what is equipped, such as `melee_defense`."""
        rows = self._realm.frame.obs["Inventory"][self.ent_id - 1]
        totals = rows[rows[:, ITEM_COLUMNS.index("equipped")] > 0].sum(axis=0).tolist()
        by_name = dict(zip(ITEM_COLUMNS, totals, strict=True))
        strengths = {name: total for name, total in by_name.items() if name.endswith(("_attack", "_defense"))}
        return SimpleNamespace(equipment=SimpleNamespace(item_level=by_name["level"], **strengths))


class Players(dict[int, Player]):
    """The living, by id."""

    dead_this_tick: dict[int, Player]


class Realm:
    """The Env keeps it up to date."""

    def __init__(self) -> None:
        self.tick = 0
        self.frame: Any = None  # the latest, on the host
        self.damage_inflicted = np.zeros(0, np.int64)  # by each player
        self.event_log = EventLog()
        self.players = Players()
        self.players.dead_this_tick = {}

    @property
    def num_players(self) -> int:
        """How many are alive."""
        return len(self.players)

    def reset(self, frame: Any) -> None:
        """Begin an episode with this frame."""
        self.tick, self.frame, self.event_log = 0, frame, EventLog()
        self.damage_inflicted = np.zeros(len(frame.players), np.int64)
        self.players.clear()
        self.players.update({ent_id: Player(self, ent_id) for ent_id in range(1, len(frame.players) + 1)})
        self.players.dead_this_tick = {}

    def update(self, frame: Any) -> None:
        """Take the results of a step."""
        self.event_log.add(events_between(self.frame.state, frame.state))
        self.tick, self.frame = int(frame.state.steps), frame
        self.damage_inflicted += frame.state.deeds["hit"].number
        dead = [ent_id for ent_id, player in self.players.items() if not player.alive]
        self.players.dead_this_tick = {ent_id: self.players.pop(ent_id) for ent_id in dead}
