"""Reading a goal from text. It has Python's syntax, and is never run."""

import ast
import inspect
import operator
from typing import Any

from jaxenv.games.nmmo.config.goals import Goal
from jaxenv.games.nmmo.config.predicates import PREDICATES
from jaxenv.kit import unknown

LONGEST_GOAL = 1000  # characters

_OPERATORS = {
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
}
_BY_LOWER_NAME = {predicate.__name__.lower(): predicate for predicate in PREDICATES}


def parse_goal(text: str) -> Goal:
    """The goal for text such as `CountEvent(eat_food, N=10) & TickGE(100)`, or a ValueError."""
    if len(text) > LONGEST_GOAL:
        raise ValueError(f"a goal may have {LONGEST_GOAL:,} characters, and this has {len(text):,}")
    try:
        tree = ast.parse(" ".join(text.split()), mode="eval")
        goal = _operand(tree.body)
    except SyntaxError as error:
        raise ValueError(f"cannot read the goal {text!r}: {error.msg}") from None
    except RecursionError:
        raise ValueError("the goal is nested too deeply") from None
    if not isinstance(goal, Goal):
        raise ValueError(f"the goal {text!r} has no predicate")
    return goal


def _operand(node: ast.expr) -> Goal | float:
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        left, right = _operand(node.left), _operand(node.right)
        if isinstance(left, Goal) or (
            isinstance(right, Goal) and not isinstance(node.op, ast.BitAnd | ast.BitOr)
        ):
            return _OPERATORS[type(node.op)](left, right)
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
        return 1.0 - _operand(node.operand)
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return _predicate(node.func.id, node)
    elif isinstance(node, ast.Constant | ast.UnaryOp) and type(number := _argument(node)) in (int, float):
        return number
    raise ValueError(
        f"cannot read {ast.unparse(node)!r}: "
        "a goal joins predicates, such as TickGE(10), by &, |, ~, +, - and *"
    )


def _predicate(name: str, call: ast.Call) -> Goal:
    predicate = _BY_LOWER_NAME.get(name.lower())
    if predicate is None:
        raise ValueError(unknown("predicate", name, [each.__name__ for each in PREDICATES]))
    signature = inspect.signature(predicate)
    spelling = {each.lower(): each for each in signature.parameters}
    keywords = {}
    for keyword in call.keywords:
        typed = str(keyword.arg).lower()
        if typed not in spelling:
            raise ValueError(unknown(f"argument of {predicate.__name__}", keyword.arg, signature.parameters))
        if spelling[typed] in keywords:
            raise ValueError(f"{predicate.__name__}: {spelling[typed]} is given twice")
        keywords[spelling[typed]] = _argument(keyword.value)
    try:
        bound = signature.bind(*map(_argument, call.args), **keywords)
        return predicate(*bound.args, **bound.kwargs)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{predicate.__name__}: {error}") from None


def _argument(node: ast.expr) -> Any:
    """A literal, or a name without its quotes."""
    if isinstance(node, ast.Name):
        return node.id
    try:
        return ast.literal_eval(node)
    except (TypeError, ValueError):
        raise ValueError(
            f"cannot read {ast.unparse(node)!r}: it must be a number, a name or a list"
        ) from None
