"""Judging one run against several opponents on several maps, as a paper's table does."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxenv.training.evaluation.judging import plan_evaluation, progress_bar
from jaxenv.training.evaluation.level_choice import LevelKind, RunGame
from jaxenv.training.evaluation.one_policy import Evaluation
from jaxenv.training.evaluation.task_results import TaskResults
from jaxenv.training.runs.checkpoints import Checkpoint


class Pairing(NamedTuple):
    """One opponent on one map."""

    opponent: str | None
    """A bot's name or a run's folder; or None where the run played every seat."""

    map: str | None
    """Its name, or its file's without the suffix; or None for the levels that the run's game chooses."""

    max_steps: int
    """The ticks after which a game was a draw."""

    games: Evaluation
    """How each went."""


class Table(NamedTuple):
    """What `evaluate_table` returns."""

    pairings: list[Pairing]
    """By opponent, and then by map."""

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each game, as from `Evaluation.rows`, with its opponent and its map."""
        return [
            {"opponent": pairing.opponent, "map": pairing.map, **row}
            for pairing in self.pairings
            for row in pairing.games.rows()
        ]

    def summary(self) -> dict[str, Any]:
        """The figures of all games together, of each of the `opponents`, and in `table` of each pairing."""
        by_opponent: dict[str | None, list[Pairing]] = {}
        for pairing in self.pairings:
            by_opponent.setdefault(pairing.opponent, []).append(pairing)
        opponents = [{"opponent": name, **_together(own).summary()} for name, own in by_opponent.items()]
        table = [
            {"opponent": opponent, "map": name, "max_steps": max_steps, **games.summary()}
            for opponent, name, max_steps, games in self.pairings
        ]
        return {**_together(self.pairings).summary(), "opponents": opponents, "table": table}


def evaluate_table(
    run: str | os.PathLike[str],
    opponents: Sequence[str | os.PathLike[str]] = (),
    games: int | None = None,
    seed: int = 0,
    *,
    levels: LevelKind | None = None,
    options: Mapping[str, Any] | None = None,
    greedy: bool = False,
    progress: bool = False,
) -> Table:
    """`evaluate_run` for each opponent on each map. Everything is checked before the first game.

    Args:
        run: A run's folder, or one of its checkpoints.
        opponents: Bots' names and runs' folders. Without any, the run plays every seat.
        games: Of each pairing. With two teams it must be even, so that both seats are played equally often.
        seed: Each pairing plays the games that `evaluate_run` would with it.
        levels: As in `evaluate_run`.
        options: Changes to the run's game. `map` may be a list, and then `max_steps` one of the same length.
        greedy: Whether the run takes its likeliest action in place of a sample.
        progress: Whether to show a progress bar.
    """
    if isinstance(opponents, str | os.PathLike):
        opponents = [opponents]
    names = [os.fspath(opponent) for opponent in opponents]
    _require_distinct("opponent", names)
    checkpoint = Checkpoint.open(run)
    by_map = {name: RunGame.of(checkpoint, own) for name, own in _options_by_map(options or {}).items()}
    seated: list[str | None] = [*names] or [None]
    plans = {
        (opponent, name): plan_evaluation(game, opponent, games, seed, levels, greedy)
        for opponent in seated
        for name, game in by_map.items()
    }
    for plan in plans.values():
        if len(plans) > 1 and names and len(set(plan.choice.env.teams)) == 2 and plan.games % 2:
            raise ValueError(
                f"games must be even, so that each pairing plays both seats alike, not {plan.games}"
            )

    pairings: list[Pairing] = []
    with progress_bar(sum(plan.games for plan in plans.values()), progress) as on_progress:
        for (opponent, name), plan in plans.items():
            earlier = sum(len(pairing.games.team) for pairing in pairings)
            played = plan.play(lambda finished, earlier=earlier: on_progress(earlier + finished))  # type: ignore[misc]
            pairings.append(Pairing(opponent, name, plan.choice.env.max_steps, played))
    return Table(pairings)


def _options_by_map(options: Mapping[str, Any]) -> dict[str | None, dict[str, Any]]:
    """Each map's name, and the options with which it is played alone."""
    maps, limits = (_listed(options[name]) if name in options else [] for name in ("map", "max_steps"))
    if len(limits) > 1 and len(limits) != len(maps):
        raise ValueError(f"max_steps needs one limit, or one for each of {len(maps)} maps, not {len(limits)}")
    if not maps:
        return {None: dict(options)}
    sources = [os.fspath(each) if isinstance(each, str | os.PathLike) else None for each in maps]
    _require_distinct("map", [source for source in sources if source])
    stems = [source and Path(source).stem for source in sources]
    by_name: dict[str | None, dict[str, Any]] = {}
    for index, (source, stem) in enumerate(zip(sources, stems, strict=True)):
        name = (stem if stems.count(stem) == 1 else source) or f"map {index + 1}"
        limit = {"max_steps": limits[index % len(limits)]} if limits else {}
        by_name[name] = {**options, "map": maps[index], **limit}
    return by_name


def _listed(value: Any) -> list[Any]:
    return list(value) if type(value) in (list, tuple) else [value]


def _require_distinct(what: str, names: list[str]) -> None:
    repeated = [name for name in names if names.count(name) > 1]
    if repeated:
        raise ValueError(f"The {what} {repeated[0]!r} is named twice, so its games would count twice")


def _together(pairings: list[Pairing]) -> Evaluation:
    """All their games as one Evaluation, in which the maps' levels follow one another."""
    parts = [pairing.games for pairing in pairings]
    if len(parts) == 1:
        return parts[0]

    def joined(field: str) -> Any:
        return np.concatenate([getattr(part, field) for part in parts])

    counts = {pairing.map: pairing.games.level_count for pairing in pairings}
    maps = list(counts)
    # A level's id is below 2**32. Opponents who played alike still gave two games.
    level = [
        part.level.astype(np.int64) + (maps.index(each.map) << 32)
        for part, each in zip(parts, pairings, strict=True)
    ]
    checksum = [part.checksum + np.uint64(index) for index, part in enumerate(parts)]
    sources = dict.fromkeys(part.level_source for part in parts)
    return Evaluation(
        **{field: joined(field) for field in ("team", "length", "episode_return", "players")},
        level=np.concatenate(level),
        outcome=None if parts[0].outcome is None else joined("outcome"),
        metrics={name: np.concatenate([part.metrics[name] for part in parts]) for name in parts[0].metrics},
        checksum=np.concatenate(checksum),
        tasks=parts[0].tasks and TaskResults.joined([part.tasks for part in parts if part.tasks]),
        level_count=None if None in counts.values() else sum(filter(None, counts.values())),
        levels="unseen" if all(part.levels == "unseen" for part in parts) else "training",
        level_source=parts[0].level_source if len(sources) == 1 else "as given; each pairing tells its own",
    )
