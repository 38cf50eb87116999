"""From a curriculum to the arrays that the rules read, and to the codes that players see."""

import dataclasses
import math
from typing import Any, TypeVar

import jax
import numpy as np

from jaxenv.games.nmmo.config import predicates
from jaxenv.games.nmmo.config.goals import OPERATIONS_FOR_EACH_TERM, Combined, Goal, terms_needed
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.predicate_arguments import AMOUNTS, CHOICES, TARGETS
from jaxenv.games.nmmo.config.predicates import PREDICATES, Predicate
from jaxenv.games.nmmo.config.task_arrays import (
    LISTED_PLAYERS,
    OPERATORS,
    THE_CONSTANT,
    THE_SUBJECT,
    Operation,
    TaskArrays,
    TaskPool,
    Term,
)
from jaxenv.games.nmmo.config.task_spec import TaskSpec
from jaxenv.games.nmmo.config.vocabulary import LOGGED_EVENTS
from jaxenv.games.nmmo.levels.curriculum import Curriculum

T = TypeVar("T")

_SEIZING = predicates.SeizeTile, predicates.SeizeCenter, predicates.SeizeQuadCenter


def task_pool(game: Options, curriculum: Curriculum) -> TaskPool:
    """The curriculum as NumPy arrays. A task that this game cannot hold raises a ValueError that names it."""
    encoded = []
    for task, origin in zip(curriculum, curriculum.origins, strict=True):
        try:
            encoded.append(_encoded(game, task))
            _require_same_embedding(curriculum[0], task)
        except ValueError as error:
            raise ValueError(f"{origin}: {error}") from None
    weights = np.array([task.sampling_weight for task in curriculum], np.float32)
    if not weights.any():
        raise ValueError(f"{curriculum.origins[0]}: some task needs a sampling_weight above 0")
    tasks = _stacked(encoded)
    embeddings: list[Any] = [task.embedding for task in curriculum if task.embedding is not None]
    return TaskPool(tasks, weights, _codes(game, tasks), np.stack(embeddings) if embeddings else None)


def _require_same_embedding(first: TaskSpec, task: TaskSpec) -> None:
    sizes = [0 if each.embedding is None else np.size(each.embedding) for each in (first, task)]
    if sizes[0] != sizes[1]:
        raise ValueError(f"its embedding has {sizes[1]} numbers, and that of the first task {sizes[0]}")


def _encoded(game: Options, task: TaskSpec) -> TaskArrays:
    terms: list[Term] = []
    operations: list[Operation] = []

    def value_of(goal: Any) -> int:
        """Lists what the goal needs, and gives the number of its value."""
        if isinstance(goal, Predicate):
            terms.append(_term(game, goal))
            return len(terms) - 1
        if not isinstance(goal, Combined):
            return THE_CONSTANT
        left, right = value_of(goal.left), value_of(goal.right)
        constant = next((side for side in (goal.left, goal.right) if not isinstance(side, Goal)), 0.0)
        operations.append(Operation(OPERATORS.index(goal.operator), left, right, constant))
        return game.task_terms + len(operations) - 1

    result = value_of(task.goal)
    needed = terms_needed(task.goal)
    if needed > game.task_terms:
        raise ValueError(f"its goal needs task_terms={needed}, and the game has {game.task_terms}")
    terms += [Term()] * (game.task_terms - len(terms))
    operations += [Operation()] * (OPERATIONS_FOR_EACH_TERM * game.task_terms - len(operations))
    return TaskArrays(
        terms=Term._make(map(_narrow, zip(*terms, strict=True))),
        operations=Operation._make(map(_narrow, zip(*operations, strict=True))),
        result=result,
        is_teams=task.reward_to == "team",
        is_ongoing=task.ongoing,
        hold_ticks=task.hold_ticks or 0,
        reward_multiplier=task.reward_multiplier,
    )


def _term(game: Options, predicate: Predicate) -> Term:
    given = {field.name: getattr(predicate, field.name) for field in dataclasses.fields(predicate)}
    amounts = [given[name] or 0 for name in AMOUNTS if name in given]
    term = Term(
        predicate=PREDICATES.index(type(predicate)),
        choice=next((numbers[given[name]] for name, numbers in CHOICES.items() if name in given), 0),
        amount=math.prod(amounts) if amounts else 0,
        **{name: given[name] for name in ("level", "row", "col", "progress_bonus") if name in given},
    )
    target = given.get("target", given.get("target_protect"))
    if isinstance(target, str):
        term = term._replace(target=TARGETS.index(target))
    elif target is not None:
        if target[-1] > game.players:
            raise ValueError(f"there is no player {target[-1]}, as the game has {game.players}")
        term = term._replace(target=LISTED_PLAYERS, first=target[0] - 1, last=target[-1] - 1)
    if isinstance(
        predicate, predicates.ProgressTowardCenter | predicates.SeizeCenter | predicates.SeizeQuadCenter
    ):
        row, col = game.landmarks[given.get("quadrant", "center")]
        term = term._replace(row=row, col=col)
    if isinstance(predicate, _SEIZING):
        term = term._replace(seize_bonus=given.get("seize_bonus", predicates.SeizeTile.seize_bonus))
    if game.mended_tasks:
        _require_possible(game, predicate, term)
    return term


def _require_possible(game: Options, predicate: Predicate, term: Term) -> None:
    """Raise for a predicate that could never make progress, which the original would play in silence."""
    name = type(predicate).__name__
    needs = (
        LOGGED_EVENTS[str(predicate.event)].needs
        if isinstance(predicate, predicates.CountEvent)
        else predicate.needs
    )
    if needs and not game.has(needs):
        raise ValueError(f"{predicate} needs the {needs} system, which is disabled")
    low, high = game.map_border, game.map_border + game.map_center
    is_on_map = low <= min(term.row, term.col) and max(term.row, term.col) <= high
    if isinstance(predicate, predicates.OccupyTile | predicates.SeizeTile) and not is_on_map:
        raise ValueError(f"{predicate} lies off the map, whose rows and columns run from {low} to {high}")
    if isinstance(predicate, _SEIZING) and (term.row, term.col) not in game.seize_places:
        raise ValueError(f"{name} needs its tile, {term.row, term.col}, to be among the game's seize_targets")


def _narrow(values: Any) -> np.ndarray:
    array = np.array(values)
    return array.astype({"b": bool, "i": np.int32, "f": np.float32}[array.dtype.kind])


def _stacked(trees: list[T]) -> T:
    return jax.tree.map(lambda *leaves: _narrow(leaves), *trees)


def _codes(game: Options, tasks: TaskArrays) -> np.ndarray:
    """`float16[task, feature]`: choices one-hot, and numbers scaled to the order of 1."""
    terms, operations = tasks.terms, tasks.operations

    def one_hot(values: np.ndarray, choices: Any) -> np.ndarray:
        return values[..., None] == np.array(list(choices))

    def takes(argument: str) -> np.ndarray:
        """`bool[task, term, 1]`."""
        has_it = [argument in (field.name for field in dataclasses.fields(each)) for each in PREDICATES]
        return np.array(has_it)[terms.predicate][..., None]

    place = (np.stack([terms.row, terms.col], axis=-1) - game.map_size // 2) / (game.map_center // 2)
    values = game.task_terms * (1 + OPERATIONS_FOR_EACH_TERM)
    is_used = game.task_terms + np.arange(operations.left.shape[1]) <= tasks.result[:, None]
    parts = [
        one_hot(terms.predicate, range(1, len(PREDICATES))),  # so that spare terms are zeros
        *(takes(name) * one_hot(terms.choice, numbers.values()) for name, numbers in CHOICES.items()),
        one_hot(terms.target, range(THE_SUBJECT)),
        takes("row") * place,
        np.stack([terms.level / 10, np.log1p(terms.amount) / 4], axis=-1),
        np.stack([terms.first, terms.last], axis=-1) / game.players,
        is_used[..., None] * one_hot(operations.operator, range(len(OPERATORS))),
        np.stack(
            [operations.left / values, operations.right / values, np.tanh(operations.constant)], axis=-1
        ),
        np.stack([tasks.is_teams, tasks.is_ongoing, np.log1p(tasks.hold_ticks) / 4], axis=-1),
        np.tanh(tasks.reward_multiplier),
    ]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1).astype(np.float16)
