"""One episode, and the tools with which the rules read and change it."""

from jaxenv.games.sc2.state.arrays import count, is_any, replaced, widened, with_block
from jaxenv.games.sc2.state.episode import Ledger, Rival, SC2State, Sites, Workers
from jaxenv.games.sc2.state.units import NO_TAG, TAG_STEP, Order, Units

__all__ = [
    "NO_TAG",
    "TAG_STEP",
    "Ledger",
    "Order",
    "Rival",
    "SC2State",
    "Sites",
    "Units",
    "Workers",
    "count",
    "is_any",
    "replaced",
    "widened",
    "with_block",
]
