"""Choosing the levels on which trained runs are judged, and saying truthfully which they are."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self, TypeAlias, get_args

import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.kit import require_choice, require_int
from jaxenv.training.evaluation.drawn_levels import drawn_levels
from jaxenv.training.evaluation.one_policy import DEFAULT_GAMES
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.contents import Contents, Notes
from jaxenv.training.runs.hold_out import held_out_levels, without_held_out
from jaxenv.training.runs.lineage import Stage, stages_of
from jaxenv.training.runs.loading import make_game
from jaxenv.wrappers.level_catalog import LevelCatalog, catalog_of, with_game, with_only_levels

LevelKind: TypeAlias = Literal["unseen", "training"]
LEVEL_KINDS = get_args(LevelKind)

MOST_NEW_LEVELS = 4096  # further games go round them again
_SKIP_PERIOD = 2**30  # it keeps the numbers of new levels within a uint32


class LevelChoice(NamedTuple):
    """Levels to play, and what they are to the runs that will play them."""

    env: Environment  # the game, with these levels and no others
    levels: LevelKind  # "training" unless all of them are known to be unseen
    source: str  # where they come from, in words
    ids: np.ndarray | None = None  # int64[level]; their numbers at that source, if those are not 0, 1, 2...

    def at_source(self, level_ids: np.ndarray) -> np.ndarray:
        """Ids of `env` as the whole data set, or the generator, numbers them."""
        return level_ids if self.ids is None else self.ids[level_ids]


class Request(NamedTuple):
    """What the user asks for."""

    levels: LevelKind | None  # None is unseen levels wherever there are any
    num_new: int  # how many to generate
    seed: int  # each seed generates others

    @classmethod
    def checked(cls, levels: LevelKind | None, count: int, seed: int) -> Self:
        if levels is not None:
            require_choice("kind of levels", levels, LEVEL_KINDS)
        count = min(require_int("count", count, 1), MOST_NEW_LEVELS)
        return cls(levels, count, require_int("seed", seed, 0, 2**32 - 1))


def choose_levels(
    trained: str | os.PathLike[str] | Environment,
    levels: LevelKind | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    count: int = DEFAULT_GAMES,
    seed: int = 0,
) -> LevelChoice:
    """The levels on which `jaxenv eval` judges a run: unseen ones, wherever there are any.

    Args:
        trained: A run's folder or checkpoint; or the game that a loop of your own trained on.
        levels: "unseen" or "training". It is an error if the levels cannot be of that kind.
        options: Changes to a run's game. Levels that they name are played as given.
        count: How many levels to generate, if any are.
        seed: Each seed generates other levels.
    """
    request = Request.checked(levels, count, seed)
    if not isinstance(trained, Environment):
        return RunGame.of(Checkpoint.open(trained), options).choose(request)
    if options:
        raise ValueError("options change a run's game; make an Environment with the options that it needs")
    return _granted(_choose_own(trained, catalog_of(trained), request), request)


@dataclass(frozen=True)
class RunGame:
    """A run's game, perhaps with some options changed."""

    checkpoint: Checkpoint
    env: Environment
    changed: frozenset[str]  # the names of those options

    @classmethod
    def of(cls, checkpoint: Checkpoint, options: Mapping[str, Any] | None) -> Self:
        env, changed = make_game(checkpoint.config, options), frozenset(options or ())
        catalog = catalog_of(env)
        if changed.intersection(catalog.options):
            with contextlib.suppress(ValueError):  # the run's own levels are gone, as `choose` then reports
                env = with_game(env, catalog.padded_like(catalog_of(make_game(checkpoint.config))))
        return cls(checkpoint, env, changed)

    def choose(self, request: Request) -> LevelChoice:
        """As `choose_levels` does."""
        share = self.checkpoint.config.levels.held_out
        stage, *earlier_stages = stages_of(self.checkpoint)
        try:
            original = _original_game(stage, None if self.changed else self.env)
            earlier_games = [_original_game(each) for each in earlier_stages]
        except ValueError as error:
            return _granted(_not_compared(self.env, error), request)
        catalog = catalog_of(self.env)
        names_levels = bool(self.changed.intersection(catalog.options))
        has_own_levels = not names_levels and (not self.changed or catalog.same_as(catalog_of(original)))
        if has_own_levels and earlier_stages:
            return choose_for_runs(self.env, [self.checkpoint], request)
        if has_own_levels and share:
            return _side_of_split(self.env, held_out_levels(original, share), request)
        trained_on = [_trained_on(stage, original), *map(_trained_on, earlier_stages, earlier_games)]
        if has_own_levels:
            return _granted(_choose_own(self.env, trained_on[0], request), request)
        if not catalog.has_levels:
            return _granted(_starts(self.env, trained_on, request), request)
        return _granted(_as_given(self.env, _seen(catalog, trained_on)), request)


def choose_for_runs(env: Environment, checkpoints: Sequence[Checkpoint], request: Request) -> LevelChoice:
    """Levels of `env`, or new ones of their kind, that none of the runs has seen, wherever there are any."""
    if not checkpoints:
        return _granted(LevelChoice(env, "unseen", "as given; no player is a trained run"), request)
    stages = [stage for checkpoint in checkpoints for stage in stages_of(checkpoint)]
    try:
        originals = [_original_game(stage) for stage in stages]
    except ValueError as error:
        return _granted(_not_compared(env, error), request)
    trained_on = [_trained_on(*run) for run in zip(stages, originals, strict=True)]
    catalog = catalog_of(env)
    if not catalog.has_levels:
        return _granted(_starts(env, trained_on, request), request)
    seen = _seen(catalog, trained_on)
    choice = None
    holds_out = any(stage.config.levels.held_out for stage in stages)
    if holds_out and seen.any() and not seen.all() and not catalog.is_generator:
        choice = _side_of_split(env, ~seen, request)
    elif seen.any() and request.levels != "training":
        choice = _newly_generated(env, trained_on, request)
    return _granted(choice or _as_given(env, seen), request)


def _original_game(stage: Stage, at_hand: Environment | None = None) -> Environment:
    """The run's game with its whole data set. A ValueError says why that cannot be had."""
    game = make_game(stage.config) if at_hand is None else at_hand
    stored = stage.contents
    if stored:
        contents = Contents.of(stage.config, game)
        change = contents.change_since(stored)
        if change and not _is_only_reordered(stored, contents.as_notes()):
            raise ValueError(f"since the run trained, {change}")
    return game


def _is_only_reordered(before: Notes, now: Notes) -> bool:
    """As when files are renamed, which changes neither what was trained on nor what is held out."""

    def unordered(notes: Notes) -> dict[str, list[str]]:
        return {group: sorted(entry["each"].split()) for group, entry in notes.items()}

    lists_all = all(
        len(entry["each"].split()) == entry["count"] for entry in [*before.values(), *now.values()]
    )
    return lists_all and unordered(before) == unordered(now)


def _trained_on(stage: Stage, original: Environment) -> LevelCatalog:
    """The levels of its game that a run has seen, or may have."""
    catalog = catalog_of(without_held_out(original, stage.config.levels.held_out))
    if catalog.is_endless:
        return dataclasses.replace(catalog, sample=drawn_levels(stage, catalog.count))
    return catalog


def _choose_own(env: Environment, trained_on: LevelCatalog, request: Request) -> LevelChoice:
    """For an `env` with the very levels that were trained on."""
    if not trained_on.has_levels:
        return _starts(env, [trained_on], request)
    if request.levels == "training":
        return LevelChoice(env, "training", "the run's own")
    choice = _newly_generated(env, [trained_on], request)
    source = "the run's own; no others can be generated, and none is held out"
    return choice or LevelChoice(env, "training", source)


def _side_of_split(env: Environment, held_out: np.ndarray, request: Request) -> LevelChoice:
    if request.levels == "training":
        ids = np.flatnonzero(~held_out)
        source = "those that were not held out"
        return LevelChoice(with_only_levels(env, ids.tolist()), "training", source, ids)
    ids = np.flatnonzero(held_out)
    source = f"held out from a data set of {len(held_out):,}"
    return LevelChoice(with_only_levels(env, ids.tolist()), "unseen", source, ids)


def _newly_generated(
    env: Environment, trained_on: list[LevelCatalog], request: Request
) -> LevelChoice | None:
    """None if the game can make no levels, or only ones that were trained on."""
    skip = request.seed * request.num_new % _SKIP_PERIOD
    new = catalog_of(env).generate(request.num_new, skip)
    if new is None:
        return None
    seen = _seen(catalog_of(new.game), trained_on)
    if seen.any():  # a small generator repeats itself, so the unseen levels must be sought among more
        new = catalog_of(env).generate(MOST_NEW_LEVELS, skip) or new
        seen = _seen(catalog_of(new.game), trained_on)
    game, kept = with_game(env, new.game), np.flatnonzero(~seen)[: request.num_new]
    if not len(kept):
        return None
    if len(kept) < len(new.ids):
        game = with_only_levels(game, kept.tolist())
    ids = new.ids[kept]
    return LevelChoice(game, "unseen", f"newly generated, from numbers {ids[0]} to {ids[-1]}", ids)


def _starts(env: Environment, trained_on: list[LevelCatalog], request: Request) -> LevelChoice:
    """For a game without levels."""
    starts = catalog_of(env).digest_set
    if len(starts) > 1:
        source = "a new random start for each game, as in training"
        return LevelChoice(env, request.levels or "unseen", source)
    was_seen = any(starts & catalog.digest_set for catalog in trained_on)
    return LevelChoice(env, "training" if was_seen else "unseen", "the game's one start")


def _seen(catalog: LevelCatalog, trained_on: list[LevelCatalog]) -> np.ndarray:
    """`bool[level]`: whether any run trained on it."""
    return np.any([catalog.shared_with(other) for other in trained_on], axis=0)


def _as_given(env: Environment, seen: np.ndarray) -> LevelChoice:
    if not seen.any():
        return LevelChoice(env, "unseen", "as given; none was trained on")
    if catalog_of(env).is_endless:
        return LevelChoice(env, "training", "as given; the generator makes levels that were trained on")
    return LevelChoice(env, "training", f"as given; {seen.sum():,} of {len(seen):,} were trained on")


def _not_compared(env: Environment, error: ValueError) -> LevelChoice:
    return LevelChoice(env, "training", f"as given; not known to be unseen: {error}")


def _granted(choice: LevelChoice, request: Request) -> LevelChoice:
    """The choice, if it is of the kind that was asked for."""
    if request.levels in (None, choice.levels):
        return choice
    advice = " Train with levels.held_out, or name other levels." if request.levels == "unseen" else ""
    raise ValueError(
        f'You asked for "{request.levels}" levels, but these are "{choice.levels}" ({choice.source}).{advice}'
    )
