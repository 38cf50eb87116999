"""A picture that compares runs, with intervals over their seeds."""

import math
import os
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxenv.kit import user_path
from jaxenv.kit.outputs import PNG, FileKind, replacing, require_replaceable
from jaxenv.training.runs.curves import Curve, Plot, read_curves

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

# Matplotlib's own first bytes tell a plot from, say, the paper that it is for.
_PDF_START = b"%PDF-1.4\n%\xac\xdc \xab\xba"
_KINDS = {
    ".png": PNG,
    ".svg": FileKind("a plot in SVG", lambda file: b"<dc:title>Matplotlib" in file.read(2048)),
    ".pdf": FileKind("a plot in PDF", lambda file: file.read(len(_PDF_START)) == _PDF_START),
}

_MOST_COLUMNS = 3
_PANEL_WIDTH, _PANEL_HEIGHT = 4.8, 3.4  # inches
_TITLE_WIDTH = 48  # characters
_COLOURS = 10  # in Matplotlib's cycle
_LINE_STYLES = ("solid", "dashed", "dotted", "dashdot")


def plot_runs(
    runs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    metrics: str | Sequence[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Plot:
    """Draw a panel for each metric with a curve for each run, and return the numbers that are drawn.

    A curve is the mean over a run's seeds against steps, with a 95% Student-t interval. It covers only the
    steps that all of those seeds cover, and the result's `notes` say where that cost something.

    Args:
        runs: One folder or several. Each is a run, or holds runs named `seed-N`.
        metrics: Columns of `metrics.csv`, or evaluations named as in `evaluation/win_rate/worker_rush`.
            By default they are the episode return, the win rates, and each opponent's evaluations.
        out: A `.png`, `.svg` or `.pdf` file, which may replace only one of its kind. None draws nothing.
    """
    runs = [runs] if isinstance(runs, str | os.PathLike) else runs
    metrics = [metrics] if isinstance(metrics, str) else metrics
    if out is None:
        return read_curves(runs, metrics)
    path = user_path(out)
    kind = _kind_of(path)
    require_replaceable(path, kind)
    plot = read_curves(runs, metrics)
    figure = draw_plot(plot)
    with replacing(path, kind) as file:
        figure.savefig(file, format=path.suffix.lower().removeprefix("."), dpi=120)
    return plot


def draw_plot(plot: Plot) -> "Figure":
    """The panels of `plot` as a Matplotlib figure, in which a run has the same colour throughout."""
    from matplotlib.figure import Figure  # which takes a second

    columns = min(len(plot.panels), _MOST_COLUMNS)
    rows = math.ceil(len(plot.panels) / columns)
    figure = Figure(figsize=(columns * _PANEL_WIDTH, rows * _PANEL_HEIGHT), layout="constrained")
    runs = dict.fromkeys(curve.run for curves in plot.panels.values() for curve in curves)
    styles = {run: _style(index) for index, run in enumerate(runs)}
    for place, (metric, curves) in enumerate(plot.panels.items(), start=1):
        _draw_panel(figure.add_subplot(rows, columns, place), metric, curves, styles)
    return figure


def describe_curve(curve: Curve) -> str:
    """A curve's line in a legend, such as "wide (3 seeds, unseen levels)"."""
    seeds = "1 seed" if curve.seeds == 1 else f"{curve.seeds} seeds"
    return f"{curve.run} ({seeds}, {curve.levels} levels)" if curve.levels else f"{curve.run} ({seeds})"


def _kind_of(path: Path) -> FileKind:
    if path.suffix.lower() not in _KINDS:
        raise ValueError(f"Cannot write {path}: the name of a plot must end in one of {', '.join(_KINDS)}")
    return _KINDS[path.suffix.lower()]


def _style(index: int) -> dict[str, Any]:
    lap, colour = divmod(index, _COLOURS)
    return {"color": f"C{colour}", "linestyle": _LINE_STYLES[lap % len(_LINE_STYLES)]}


def _draw_panel(axes: "Axes", metric: str, curves: Sequence[Curve], styles: dict[str, Any]) -> None:
    from matplotlib.ticker import EngFormatter

    for curve in curves:
        _draw_curve(axes, curve, styles[curve.run])
    # The labels are filled in afterwards, because a legend may drop one that begins with an underscore.
    legend = axes.legend(axes.lines, ["run"] * len(curves), loc="best", fontsize="small")
    legend.set_in_layout(False)  # or a long name would squeeze the panel
    for text, curve in zip(legend.get_texts(), curves, strict=True):
        _set_plain_text(text, describe_curve(curve))
    _set_plain_text(axes.title, textwrap.fill(metric, _TITLE_WIDTH))
    axes.set_xlabel("steps")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    if "win_rate" in metric.split("/")[:2]:  # the interval of a few seeds can reach far outside 0 to 1
        axes.set_ylim(-0.02, 1.02)


def _draw_curve(axes: "Axes", curve: Curve, style: dict[str, Any]) -> None:
    is_one_point = len(curve.steps) == 1
    has_markers = is_one_point or curve.levels is not None
    axes.plot(curve.steps, curve.mean, marker="o" if has_markers else "", markersize=4, **style)
    if curve.interval is None:
        return
    low, high = curve.interval.T
    if is_one_point:  # a band would have no width
        axes.vlines(curve.steps, low, high, color=style["color"], alpha=0.4, linewidth=4)
    else:
        axes.fill_between(curve.steps, low, high, color=style["color"], alpha=0.2, linewidth=0)


def _set_plain_text(text: "Text", words: str) -> None:
    """Show a user's words as they are, although dollar signs and backslashes would mean mathematics."""
    text.set(text=words, parse_math=False, usetex=False)
