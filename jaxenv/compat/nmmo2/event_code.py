"""The numbers of the events in `env.realm.event_log`."""

from typing import Any

from jaxenv.games.nmmo import LOGGED_EVENTS

EventCode: Any = type("EventCode", (), {name.upper(): event.code for name, event in LOGGED_EVENTS.items()})
"""It has an attribute for each, such as EAT_FOOD."""
