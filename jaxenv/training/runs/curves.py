"""Learning curves from runs' tables: for each metric, the mean over seeds and its 95% interval."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxenv.kit import unknown, user_path
from jaxenv.training.runs.evaluation_log import EvaluationRow, read_evaluations
from jaxenv.training.runs.metrics import METRICS_FILE, WIN_RATE, read_metrics
from jaxenv.training.runs.seeds import is_seed_folder


class Curve(NamedTuple):
    """One metric of one run. Every point rests on all of the run's seeds."""

    run: str
    """The name of the run's folder, or its path if two runs have the same name."""
    seeds: int
    """How many seeds the run has."""
    levels: str | None
    """For an evaluation, "unseen" or "training". A metric of training has None."""
    steps: np.ndarray
    """`[point]` integers, rising: the steps of training, summed over slots."""
    mean: np.ndarray
    """`[point]`: the mean over the seeds."""
    interval: np.ndarray | None
    """`[point, 2]`: the low and high ends of the mean's 95% Student-t interval. One seed has None."""

    def as_dict(self) -> dict[str, Any]:
        """The fields, with lists in place of arrays."""
        fields = self._asdict().items()
        return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in fields}


class Plot(NamedTuple):
    """The numbers behind a picture of some runs."""

    panels: dict[str, list[Curve]]
    """For each metric, the curves of the runs that have it."""
    notes: list[str]
    """A sentence for each curve that was cut short or left out, with the reason."""

    def as_dict(self) -> dict[str, Any]:
        """The fields as plain values, for JSON."""
        panels = {metric: [curve.as_dict() for curve in curves] for metric, curves in self.panels.items()}
        return {"panels": panels, "notes": self.notes}


class _Series(NamedTuple):
    """The finite values of one metric of one seed."""

    steps: np.ndarray  # [point] integers, rising
    values: np.ndarray  # [point]
    levels: frozenset[str] = frozenset()  # those that evaluations played; empty for a metric of training


class _Seed(NamedTuple):
    name: str
    series: dict[str, _Series]  # by metric
    usual_metrics: list[str]  # those that are plotted unless others are asked for


class _UnlikeSeedsError(Exception):
    """A run's seeds have no mean, for the reason given."""


def read_curves(runs: Iterable[str | os.PathLike[str]], metrics: Sequence[str] | None = None) -> Plot:
    """The numbers that `plot_runs` draws, for the same `runs` and `metrics`."""
    folders = [user_path(run) for run in runs]
    if not folders:
        raise ValueError("Name at least one run to plot")
    seeds_of_runs = {
        label: [_read_seed(seed) for seed in _seed_folders(folder)]
        for label, folder in zip(_labels(folders), folders, strict=True)
    }
    all_seeds = [seed for seeds in seeds_of_runs.values() for seed in seeds]

    plot = Plot(panels={}, notes=[])
    for metric in _choose_metrics(all_seeds, metrics):
        for label, seeds in seeds_of_runs.items():
            _add_curve(plot, label, seeds, metric)
    if not plot.panels:
        causes = plot.notes or ["No run has a value of these metrics yet."]
        raise ValueError(" ".join(["There is nothing to plot.", *causes]))
    return plot


def _labels(folders: Sequence[Path]) -> list[str]:
    resolved = [folder.resolve() for folder in folders]
    for folder in folders:
        if resolved.count(folder.resolve()) > 1:
            raise ValueError(f"{folder} is named twice")
    names = [folder.name for folder in resolved]
    return names if len(set(names)) == len(names) else [str(folder) for folder in folders]


def _seed_folders(run: Path) -> list[Path]:
    if not run.is_dir():
        raise ValueError(f"{run} is not a folder; name a run's folder, or one that holds seed-N folders")
    seeds = sorted(path for path in run.iterdir() if is_seed_folder(path) and path.is_dir())
    is_run = (run / METRICS_FILE).exists()
    if is_run and seeds:
        raise ValueError(f"{run} holds both a run of its own and seed-N folders; move one of them away")
    if not is_run and not seeds:
        raise ValueError(f"{run} holds no {METRICS_FILE} and no seed-N folders, so it has nothing to plot")
    return seeds or [run]


def _read_seed(folder: Path) -> _Seed:
    training = _training_series(folder)
    evaluations = read_evaluations(folder)
    usual_metrics = ["episode_return", *(name for name in training if name.startswith(WIN_RATE))]
    for row in evaluations:
        usual_metrics.append(row.metric_name("mean_return" if row.win_rate is None else "win_rate"))
    return _Seed(folder.name, training | _evaluation_series(evaluations), usual_metrics)


def _training_series(folder: Path) -> dict[str, _Series]:
    rows = read_metrics(folder)
    if not rows:
        return {}
    steps = np.array([row.get("steps", np.nan) for row in rows])
    are_counts = np.all((steps >= 0) & (steps < 2**63) & (steps == steps.round()))
    if not are_counts or len(np.unique(steps)) < len(steps):
        raise ValueError(f"{folder / METRICS_FILE} needs a column 'steps', with another count in each row")
    return {name: _series(steps, [row[name] for row in rows]) for name in rows[0]}


def _evaluation_series(evaluations: Sequence[EvaluationRow]) -> dict[str, _Series]:
    points = defaultdict(list)
    for row in evaluations:
        for metric, value in row.as_metrics().items():
            points[metric].append((row.steps, value, row.levels))
    return {metric: _series(*zip(*each, strict=True)) for metric, each in points.items()}


def _series(steps: Any, values: Any, levels: Iterable[str] = ()) -> _Series:
    order = np.argsort(steps)  # a spreadsheet may have sorted the rows by another column
    steps = np.asarray(steps, np.int64)[order]
    values = np.asarray(values, float)[order]
    is_finite = np.isfinite(values)
    return _Series(steps[is_finite], values[is_finite], frozenset(levels))


def _choose_metrics(seeds: Sequence[_Seed], asked: Sequence[str] | None) -> list[str]:
    if not asked:
        return list(dict.fromkeys(metric for seed in seeds for metric in seed.usual_metrics))
    known = dict.fromkeys(metric for seed in seeds for metric in seed.series)
    for metric in asked:
        if metric not in known:
            raise ValueError(unknown("metric", metric, known))
    return list(dict.fromkeys(asked))


def _add_curve(plot: Plot, label: str, seeds: Sequence[_Seed], metric: str) -> None:
    """Add a run's curve to `plot`, with a note if it does not show all that the seeds have."""
    try:
        series = _series_of_every_seed(seeds, metric)
        curve = _mean_curve(label, series)
    except _UnlikeSeedsError as reason:
        plot.notes.append(f"{label}: {metric} is left out, because {reason}.")
        return
    is_share = any(part in ("win_rate", "draw_rate", "loss_rate") for part in metric.split("/")[:2])
    if is_share and curve.interval is not None:
        curve = curve._replace(interval=curve.interval.clip(0, 1))
    plot.panels.setdefault(metric, []).append(curve)
    furthest = max(each.steps[-1] for each in series)
    if curve.steps[-1] < furthest:
        plot.notes.append(
            f"{label}: {metric} ends at {curve.steps[-1]:,} steps, the last that every seed has, "
            f"although one goes on to {furthest:,}."
        )


def _series_of_every_seed(seeds: Sequence[_Seed], metric: str) -> list[_Series]:
    lacking = [seed.name for seed in seeds if metric not in seed.series or not seed.series[metric].steps.size]
    if lacking:
        raise _UnlikeSeedsError(f"it has no value in {', '.join(lacking)}")
    return [seed.series[metric] for seed in seeds]


def _mean_curve(label: str, series: Sequence[_Series]) -> Curve:
    levels = {kind for each in series for kind in each.levels}
    if len(levels) > 1:
        raise _UnlikeSeedsError("some evaluations played unseen levels and others training levels")
    # Evaluations lie too far apart for a value between two of them to mean anything.
    steps = _steps_of_all(series) if levels else _steps_within_all(series)
    if not steps.size:
        raise _UnlikeSeedsError("its seeds have no steps in common")
    values = np.stack([np.interp(steps, each.steps, each.values) for each in series])  # [seed, point]
    interval = _t_interval(values) if len(series) > 1 else None
    return Curve(label, len(series), next(iter(levels), None), steps, values.mean(axis=0), interval)


def _steps_of_all(series: Sequence[_Series]) -> np.ndarray:
    """The steps at which every seed has a value."""
    return functools.reduce(np.intersect1d, (each.steps for each in series))


def _steps_within_all(series: Sequence[_Series]) -> np.ndarray:
    """The steps at which some seed has a value, and which lie between the first and last of every seed."""
    steps = functools.reduce(np.union1d, (each.steps for each in series))
    first = max(each.steps[0] for each in series)
    last = min(each.steps[-1] for each in series)
    return steps[(first <= steps) & (steps <= last)]


def _t_interval(values: np.ndarray) -> np.ndarray:
    """The 95% interval `[point, 2]` of the mean of `values[seed, point]`, for two seeds or more."""
    from scipy.special import stdtrit  # type: ignore[import-untyped]

    seeds = len(values)
    standard_error = values.std(axis=0, ddof=1) / np.sqrt(seeds)
    half_width = stdtrit(seeds - 1, 0.975) * standard_error
    mean = values.mean(axis=0)
    return np.stack([mean - half_width, mean + half_width], axis=1)
