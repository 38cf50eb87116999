import io
import json
import math
from pathlib import Path

import numpy as np
import pytest

from jaxenv.cli.main import main
from jaxenv.training.runs.evaluation_log import EvaluationRow, add_evaluations
from jaxenv.training.runs.metrics import read_metrics
from jaxenv.training.runs.plots import draw_plot, plot_runs

# The 97.5% points of Student's t, from their closed forms.
T_OF_TWO_SEEDS = math.tan(0.475 * math.pi)
T_OF_THREE_SEEDS = 0.95 * math.sqrt(2 / (1 - 0.95**2))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_run(folder, returns, steps_per_update=100):
    """A return of "" is an update in which no episode ended."""
    Path(folder).mkdir(parents=True)
    rows = [f"{update},{update * steps_per_update},{value},1.5\n" for update, value in enumerate(returns, 1)]
    Path(folder, "metrics.csv").write_text("update,steps,episode_return,entropy\n" + "".join(rows))


def write_seeds(folder, *returns_of_seeds):
    for seed, returns in enumerate(returns_of_seeds):
        write_run(f"{folder}/seed-{seed}", returns)


def write_wins(folder, win_rates, levels="unseen"):
    rows = [
        EvaluationRow(steps, "rush", 4, 4, levels, 1.0, rate, 0, 1 - rate)
        for steps, rate in win_rates.items()
    ]
    add_evaluations(folder, rows)


def test_a_curve_is_the_mean_with_a_t_interval():
    write_seeds("wide", [1, 5], [2, 5], [3, 5])
    Path("wide/seed-1.old").mkdir()
    plot = plot_runs("wide")
    (curve,) = plot.panels["episode_return"]
    assert (curve.run, curve.seeds, curve.steps.tolist(), curve.mean.tolist()) == (
        "wide",
        3,
        [100, 200],
        [2, 5],
    )
    half_width = T_OF_THREE_SEEDS / math.sqrt(3)
    np.testing.assert_allclose(curve.interval, [[2 - half_width, 2 + half_width], [5, 5]])
    assert plot.notes == []


def test_unequal_seeds_are_neither_extrapolated_nor_dropped():
    write_seeds("wide", ["", 2, "", 6], [10, 10, 10, 10, 10, 10])
    plot = plot_runs("wide")
    (curve,) = plot.panels["episode_return"]
    assert (curve.steps.tolist(), curve.mean.tolist()) == ([200, 300, 400], [6, 7, 8])
    np.testing.assert_allclose(curve.interval[:, 1] - curve.mean, T_OF_TWO_SEEDS * np.array([4, 3, 2]))
    assert plot.notes == [
        "wide: episode_return ends at 400 steps, the last that every seed has, although one goes on to 600."
    ]


def test_seeds_are_matched_by_steps_and_not_by_rows():
    write_run("wide/seed-0", [1, 2, 3, 4])
    write_run("wide/seed-1", [4, 8], steps_per_update=200)
    table = Path("wide/seed-0/metrics.csv")
    header, *rows = table.read_text().splitlines(keepends=True)
    table.write_text(header + "".join(reversed(rows)))
    (curve,) = plot_runs("wide").panels["episode_return"]
    assert (curve.steps.tolist(), curve.mean.tolist()) == ([200, 300, 400], [3, 4.5, 6])


@pytest.mark.parametrize(
    ("returns", "reason"),
    [
        (["", ""], "it has no value in seed-1"),
        ([], "it has no value in seed-1"),
        (["", "", 3], "its seeds have no steps in common"),
    ],
)
def test_a_run_whose_seeds_have_no_mean_is_left_out_with_a_note(returns, reason):
    write_seeds("wide", [1, 2], returns)
    write_run("narrow", [1, 2])
    plot = plot_runs(["wide", "narrow"])
    assert [curve.run for curve in plot.panels["episode_return"]] == ["narrow"]
    assert plot.notes == [f"wide: episode_return is left out, because {reason}."]
    with pytest.raises(ValueError, match=f"nothing to plot.*{reason}"):
        plot_runs("wide")


def test_evaluations_are_plotted_only_where_every_seed_has_one():
    write_seeds("wide", [1], [1])
    write_wins("wide/seed-0", {100: 0.0, 200: 0.5, 300: 0.5})
    write_wins("wide/seed-1", {100: 0.5, 300: 1.0})
    plot = plot_runs("wide")
    assert list(plot.panels) == ["episode_return", "evaluation/win_rate/rush"]
    (curve,) = plot.panels["evaluation/win_rate/rush"]
    assert (curve.levels, curve.steps.tolist(), curve.mean.tolist()) == ("unseen", [100, 300], [0.25, 0.75])


def test_evaluations_on_different_levels_are_not_averaged():
    write_seeds("wide", [1], [1])
    write_wins("wide/seed-0", {100: 0.0})
    write_wins("wide/seed-1", {100: 1.0}, levels="training")
    plot = plot_runs("wide")
    assert list(plot.panels) == ["episode_return"]
    assert "unseen levels and others training levels" in plot.notes[0]


def test_a_game_without_winners_shows_its_evaluations_return():
    write_run("ball", [1])
    add_evaluations("ball", [EvaluationRow(100, "", 4, 4, "unseen", 98.5)])
    assert plot_runs("ball").panels["evaluation/mean_return"][0].mean.tolist() == [98.5]


def test_a_released_run_plots():
    run = Path(__file__).parent / "runs" / "format_1"
    plot = plot_runs(run, out="old.png")
    assert list(plot.panels) == ["episode_return", "win_rate/random_biased", "win_rate/worker_rush"]
    (curve,) = plot.panels["episode_return"]
    assert curve.mean.tolist() == [row["episode_return"] for row in read_metrics(run)]
    assert curve.interval is None
    assert Path("old.png").read_bytes().startswith(b"\x89PNG")


def test_the_picture_shows_the_numbers_and_names_as_they_are():
    write_seeds("_a$b^$", [1, 2], [3, 6])
    write_run("one", [7, 8])
    add_evaluations("one", [EvaluationRow(100, "$^$", 4, 4, "unseen", 1.0)])
    plot = plot_runs(["_a$b^$", "one"])
    figure = draw_plot(plot)
    figure.savefig(io.BytesIO())  # which fails if it takes those names for mathematics
    returns, evaluations = figure.axes
    assert [text.get_text() for text in returns.get_legend().get_texts()] == [
        "_a$b^$ (2 seeds)",
        "one (1 seed)",
    ]
    assert [line.get_ydata().tolist() for line in returns.lines] == [[2, 4], [7, 8]]
    (band,) = returns.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == set(plot.panels["episode_return"][0].interval.flat)
    assert evaluations.get_title() == "evaluation/mean_return/$^$"
    assert evaluations.lines[0].get_color() == returns.lines[1].get_color() != returns.lines[0].get_color()


def test_runs_with_the_same_name_are_told_apart():
    write_run("a/run", [1])
    write_run("b/run", [2])
    curves = plot_runs(["a/run", "b/run"]).panels["episode_return"]
    assert [Path(curve.run) for curve in curves] == [Path("a/run"), Path("b/run")]


@pytest.mark.parametrize("name", ["plot.png", "plot.svg", "plot.PDF"])
def test_a_plot_replaces_only_a_plot(name):
    write_run("one", [1])
    plot_runs("one", out=name)
    first = Path(name).read_bytes()
    plot_runs("one", "entropy", out=name)
    assert Path(name).read_bytes() != first
    Path(name).write_text("%PDF-1.5 <svg> my paper")
    with pytest.raises(ValueError, match="exists and is not"):
        plot_runs("one", out=name)
    assert Path(name).read_text() == "%PDF-1.5 <svg> my paper"


def test_the_command_saves_a_picture_and_prints_the_last_values(capsys):
    write_seeds("wide", [0, 1], [0, 3, 5])
    write_run("one", [7], steps_per_update=4096)
    assert main(["plot", "wide", "one"]) == 0
    printed = capsys.readouterr()
    assert printed.out.splitlines() == [
        "metric          run             steps  last  95% interval",
        "episode_return  wide (2 seeds)  200    2     -10.71 to 14.71",
        "episode_return  one (1 seed)    4,096  7     -",
        "Saved plot.png",
    ]
    assert "ends at 200 steps" in printed.err
    assert Path("plot.png").exists()


def test_the_command_prints_json(capsys):
    write_run("one", [7, "", "inf", 8])
    assert main(["plot", "one", "--metric", "episode_return", "--json"]) == 0
    printed = capsys.readouterr()
    curve = {"run": "one", "seeds": 1, "levels": None, "steps": [100, 400], "mean": [7, 8], "interval": None}
    assert json.loads(printed.out) == {"panels": {"episode_return": [curve]}, "notes": []}
    assert "95% interval" in printed.err
    assert not Path("plot.png").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["one", "--metric", "entropi"], "Did you mean 'entropy'?"),
        (["one", "--out", "one/metrics.csv"], "must end in one of .png, .svg, .pdf"),
        (["one", "./one"], "is named twice"),
        (["missing"], "missing is not a folder"),
        (["."], "holds no metrics.csv and no seed-N folders"),
        (["both"], "holds both a run of its own and seed-N folders"),
        (["stuck"], "needs a column 'steps', with another count in each row"),
        (["gs://bucket/run"], "is a URL"),
    ],
)
def test_a_mistake_gives_one_line(words, message, capsys):
    for folder in ("one", "both", "both/seed-0"):
        write_run(folder, [1])
    write_run("stuck", [1, 2], steps_per_update=0)
    assert main(["plot", *words]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("plot.png").exists()
