"""One episode, and the tools with which the rules read and change it."""

from jaxenv.games.sc2.state.arrays import count, is_any, replaced, widened, with_block
from jaxenv.games.sc2.state.episode import Ledger, SC2State, Sites, Workers
from jaxenv.games.sc2.state.units import NO_TAG, TAG_STEP, Order, Units, row_of

__all__ = [
    "NO_TAG",
    "TAG_STEP",
    "Ledger",
    "Order",
    "SC2State",
    "Sites",
    "Units",
    "Workers",
    "count",
    "is_any",
    "replaced",
    "row_of",
    "widened",
    "with_block",
]
