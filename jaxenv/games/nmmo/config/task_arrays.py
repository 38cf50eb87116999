"""A task as arrays, so that one compiled program plays any.

The shapes here are those of one task. A pool puts an axis of tasks in front, and a state one of players last.
"""

from typing import Any, NamedTuple, get_args

from jaxenv.games.nmmo.config.goals import Operator
from jaxenv.games.nmmo.config.predicate_arguments import TARGETS

OPERATORS: tuple[Operator, ...] = get_args(Operator)
THE_CONSTANT = -1  # as an operand

# The values of `Term.target` that follow those of TARGETS.
LISTED_PLAYERS = len(TARGETS)
THE_SUBJECT = LISTED_PLAYERS + 1


class Term(NamedTuple):
    """The predicates of a task. Each field is `int32[term]` unless it is marked."""

    predicate: Any = 0
    """Its place in PREDICATES."""

    choice: Any = 0
    """The number of its item, skill, event or other choice."""

    level: Any = 0
    """The least level that counts."""

    amount: Any = 0
    """How much is asked for. For TickGE, 0 stands for `max_steps`."""

    row: Any = 0
    """The row of its tile."""

    col: Any = 0
    """The column of its tile."""

    target: Any = THE_SUBJECT
    """A place in TARGETS, LISTED_PLAYERS or THE_SUBJECT."""

    first: Any = 0
    """The index of the first listed player."""

    last: Any = 0
    """The index of the last."""

    progress_bonus: Any = 0.0
    """`float32[term]`. What reaching a tile is worth."""

    seize_bonus: Any = 0.0
    """`float32[term]`. What seizing it is worth."""


class Operation(NamedTuple):
    """How the terms are combined. The values of the terms are numbered first, and each result after them."""

    operator: Any = 0
    """`int32[operation]`. Its place in OPERATORS."""

    left: Any = 0
    """`int32[operation]`. The number of an earlier value, or THE_CONSTANT."""

    right: Any = 0
    """`int32[operation]`. Likewise."""

    constant: Any = 0.0
    """`float32[operation]`."""


class TaskArrays(NamedTuple):
    """A TaskSpec."""

    terms: Term
    """Spare ones are `Success`."""

    operations: Operation
    """Nothing reads the spare ones."""

    result: Any
    """`int32[]`. The number of the value that is the goal's progress."""

    is_teams: Any
    """`bool[]`. It rewards the team."""

    is_ongoing: Any
    """`bool[]`. It pays its progress on every tick."""

    hold_ticks: Any
    """`int32[]`. For how long the goal must hold, or 0."""

    reward_multiplier: Any
    """`float32[]`."""


class TaskPool(NamedTuple):
    """A curriculum, as it lies in `params`."""

    tasks: TaskArrays
    """Its leaves are `[task, ...]`."""

    weights: Any
    """`float32[task]`. The sampling weights."""

    codes: Any
    """`float16[task, feature]`. What describes each task to a network."""

    embeddings: Any
    """`float16[task, feature]`. The user's own, or None."""
