"""What a task asks for: a predicate, or several that are joined by operators."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

from jaxenv.kit import require_number

Operator: TypeAlias = Literal["&", "|", "+", "-", "*"]

OPERATIONS_FOR_EACH_TERM = 2  # enough to negate or to weigh every term, and then to join them


class Goal:
    """It gives a progress from 0 to 1, and so does every combination.

    `a & b` is the lesser progress, `a | b` the greater, and `~a` is `1 - a`. Sums, differences and products
    may also have a number on one side. `str(goal)` is the form that a curriculum's file takes.
    """

    def __and__(self, other: "Goal | float") -> "Goal":
        return Combined("&", self, other)

    def __or__(self, other: "Goal | float") -> "Goal":
        return Combined("|", self, other)

    def __invert__(self) -> "Goal":
        return Combined("-", 1.0, self)

    def __add__(self, other: "Goal | float") -> "Goal":
        return Combined("+", self, other)

    def __radd__(self, other: float) -> "Goal":
        return Combined("+", other, self)

    def __sub__(self, other: "Goal | float") -> "Goal":
        return Combined("-", self, other)

    def __rsub__(self, other: float) -> "Goal":
        return Combined("-", other, self)

    def __mul__(self, other: "Goal | float") -> "Goal":
        return Combined("*", self, other)

    def __rmul__(self, other: float) -> "Goal":
        return Combined("*", other, self)

    def __bool__(self) -> bool:
        raise TypeError("A goal has no truth value. Join goals with &, | and ~, in place of and, or and not.")


@dataclass(frozen=True)
class Combined(Goal):
    """Two goals, or a goal and a number, under one operator."""

    operator: Operator
    left: Goal | float
    right: Goal | float

    def __post_init__(self) -> None:
        for side in ("left", "right"):
            if not isinstance(getattr(self, side), Goal):
                number = require_number("A number in a goal", getattr(self, side), -1e6, 1e6)
                object.__setattr__(self, side, number)

    def __str__(self) -> str:
        left, right = (
            f"({side})" if isinstance(side, Combined) else side for side in (self.left, self.right)
        )
        return f"{left} {self.operator} {right}"


def terms_needed(goal: Goal | str) -> int:
    """The least `task_terms` of a game that can hold the goal."""

    def parts(node: object) -> list[object]:
        return [node, *parts(node.left), *parts(node.right)] if isinstance(node, Combined) else [node]

    goals = [each for each in parts(goal) if isinstance(each, Goal)]
    operations = sum(isinstance(each, Combined) for each in goals)
    return max(len(goals) - operations, math.ceil(operations / OPERATIONS_FOR_EACH_TERM))
