"""The original's log of events, for the players."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxenv.games.nmmo import LOGGED_EVENTS, NMMOState
from jaxenv.games.nmmo.state.tasks import HARVESTS

COLUMNS = ("recorded", "ent_id", "tick", "event", "type", "level", "number", "gold", "target_ent")
_OTHER_NAMES = {
    "type": ("combat_style", "item_type", "skill"),
    "number": ("damage", "quantity", "distance"),
    "gold": ("price",),
}
_ONLY_COUNTED = ("eat_food", "drink_water", "give_item", "destroy_item", "give_gold")
_DEEDS_WITH_ITEMS = {
    **dict.fromkeys(HARVESTS, "harvest_item"),
    **{"consume": "consume_item", "equip": "equip_item", "fire": "fire_ammo", "loot": "loot_item"},
    **{"buy": "buy_item", "list": "list_item"},
}


class EventLog:
    """A row for each event, with the original's columns. Those of one tick are grouped by their kind."""

    def __init__(self) -> None:
        self.attr_to_col = {name: column for column, name in enumerate(COLUMNS)}
        self.attr_to_col |= {
            other: COLUMNS.index(name) for name, each in _OTHER_NAMES.items() for other in each
        }
        self._by_tick = [np.zeros((0, len(COLUMNS)), np.int16)]

    def add(self, rows: np.ndarray) -> None:
        """Add the next tick's rows."""
        self._by_tick.append(rows)

    def get_data(
        self, event_code: int | None = None, agents: Sequence[int] | None = None, tick: int | None = None
    ) -> np.ndarray:
        """`int16[event, column]`: all events, or those of a kind, some agents or a tick (-1 is the last)."""
        if tick is None:
            rows = np.concatenate(self._by_tick)
        else:
            rows = self._by_tick[tick if -1 <= tick < len(self._by_tick) else 0]
        is_wanted = np.ones(len(rows), bool)
        if event_code is not None:
            is_wanted &= rows[:, COLUMNS.index("event")] == event_code
        if agents:
            is_wanted &= np.isin(rows[:, COLUMNS.index("ent_id")], agents)
        return rows[is_wanted]


def events_between(before: NMMOState, after: NMMOState) -> np.ndarray:
    """The log's rows for one step, from states on the host that have `deeds`."""
    assert after.deeds is not None
    deeds, players = after.deeds, after.players

    def rows(event: str, happened: Any, **details: Any) -> np.ndarray:
        """`happened` and the details are `[..., player]`."""
        happened = np.asarray(happened)
        fields: dict[str, Any] = {
            "recorded": 1,
            "ent_id": players.id,
            "tick": after.steps,
            "event": LOGGED_EVENTS[event].code,
        }
        columns = [
            np.broadcast_to((fields | details).get(name, 0), happened.shape)[happened] for name in COLUMNS
        ]
        return np.stack(columns, axis=1)

    def has_grown(name: str) -> Any:
        return after.events[name] > before.events[name]

    buy, hit, kill, gold = (deeds[name] for name in ("buy", "hit", "kill", "loot_gold"))
    skill_ids = np.arange(1, len(players.level) + 1)[:, None]
    parts = [
        *(rows(name, has_grown(name)) for name in _ONLY_COUNTED),
        *(
            rows(event, deed.happened, type=deed.type, level=deed.level, number=deed.number, gold=deed.gold)
            for name, event in _DEEDS_WITH_ITEMS.items()
            for deed in [deeds[name]]
        ),
        rows("earn_gold", buy.happened, ent_id=buy.other, gold=buy.gold),
        rows("score_hit", hit.happened, type=hit.type + 1, number=hit.number, target_ent=hit.other),
        rows("player_kill", kill.happened, level=kill.level, target_ent=kill.other),
        rows("loot_gold", gold.happened, gold=gold.gold, target_ent=kill.other),
        rows("level_up", players.level > before.players.level, type=skill_ids, level=players.level),
        rows("go_farthest", has_grown("go_farthest"), number=after.progress),
        rows("agent_culled", before.players.alive & ~players.alive),
    ]
    return np.concatenate(parts).astype(np.int16)
