"""The measurements as the tables and the plot of docs/performance.md.

`results` has each part's result by its kind and subject.
"""

import re

from matplotlib.figure import Figure

from tests.figures import cases
from tests.gpu_report.report import markdown_table

_BLOCK = re.compile(r"(?<=<!-- make figures: )(\w+) -->\n.*?(?=<!-- end -->)", re.DOTALL)


def filled(page, machine, results):
    """`page`, with each marked block written anew."""
    blocks = {
        "machine": _machine(machine),
        "speed": _speed(results),
        "reset": _reset_costs(results),
        "scale": _scale(results),
        "data_set": _data_sets(results),
        "training": _training(results),
    }
    if missing := blocks.keys() - set(_BLOCK.findall(page)):
        raise ValueError(f"The page has no place for {', '.join(sorted(missing))}")
    return _BLOCK.sub(lambda match: f"{match[1]} -->\n\n{blocks[match[1]]}\n\n", page)


def plot(results, path):
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for name, row in cases.SPEED.items():
        if row.is_plotted:
            points = sorted((int(size), each["rate"]) for size, each in results["speed", name].items())
            axes.plot(*zip(*points, strict=True), "o-", label=row.case.title)
    axes.set(xlabel="Games in the batch", ylabel="Game or agent steps a second", yscale="log")
    axes.set_xscale("log", base=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(path)


def rounded(value, digits=3):
    """To a few significant digits, since no timing holds more."""
    return f"{float(f'{value:.{digits}g}'):,.10g}"


def _mebibytes(count):
    return f"{rounded(count / 2**20)} MiB"


def _usual(results, name):
    return results["speed", name][str(cases.SPEED[name].case.num_envs)]


def _machine(machine):
    return (
        f'The machine has {machine["cores"]} cores of the processor "{machine["processor"]}", and runs '
        f"{machine['system']}, Python {machine['python']} and jax {machine['jax']}."
    )


def _comparison(results, rate, name):
    if name is None:
        return ["", "", ""]
    original = cases.ORIGINALS[name]
    theirs = results["original", name]["rate"] if original.measure else original.rate
    return [rounded(theirs), original.source, rounded(rate / theirs, 2)]


def _speed(results):
    rows = []
    for name, row in cases.SPEED.items():
        usual = _usual(results, name)
        rows.append(
            [
                row.case.title,
                f"{row.case.num_envs:,}",
                rounded(usual["rate"]),
                *_comparison(results, usual["rate"], row.original),
                f"{usual['compile_seconds']:.0f} s",
                _mebibytes(usual["memory_bytes"]),
            ]
        )
    games = str(cases.DROP_IN_GAMES)
    rate = results["drop_in", games]["rate"]
    rows.append(["microRTS's drop-in", games, rounded(rate), *_comparison(results, rate, "standard"), "", ""])
    header = ["Case", "Games", "Steps/s", "The original's", "Its source", "Ratio", "Compile", "Arrays"]
    return markdown_table(header, rows)


def _reset_costs(results):
    rows = [
        [row.case.title, f"{round(100 * _usual(results, name)['reset_cost'])}%"]
        for name, row in cases.SPEED.items()
        if row.with_reset_cost
    ]
    return markdown_table(["Case", "Added to a step"], rows)


def _scale(results):
    rows = []
    for name, row in cases.SPEED.items():
        changes = []
        if row.with_larger_batch:
            size = 10 * row.case.num_envs
            changes.append(("Ten times the batch", size, results["speed", name][str(size)]))
        if larger := cases.LARGER_GAMES.get(name):
            changes.append((larger.title, larger.num_envs, results["larger_game", name]))
        for change, size, result in changes:
            relative = result["rate"] / _usual(results, name)["rate"]
            figures = [rounded(result["rate"]), rounded(relative, 2), _mebibytes(result["memory_bytes"])]
            rows.append([row.case.title, change, f"{size:,}", *figures])
    return markdown_table(["Case", "Change", "Games", "Steps/s", "Beside the usual size", "Arrays"], rows)


def _data_sets(results):
    rows = []
    for size in cases.DATA_SET_SIZES:
        result = results["data_set", str(size)]
        seconds = [f"{rounded(result[stage], 2)} s" for stage in ("converting", "opening", "loading")]
        rows.append([f"{size:,}", *seconds, _mebibytes(result["memory_bytes"])])
    return markdown_table(["Scenes", "`jaxenv convert`", "`jaxenv.make`", "Loading the pool", "Memory"], rows)


def _training(results):
    rows = []
    for recipe in cases.RECIPES:
        result = results["training", recipe]
        rates = [rounded(result[f"{unit}_per_second"]) for unit in ("steps", "ticks")]
        shares = [f"{result[f'{part}_share']:.0%}" for part in ("environment", "acting", "learning")]
        rows.append([f"`{recipe}`", *rates, *shares])
    header = ["Recipe", "Steps/s", "Game ticks/s", "Game and opponents", "Choosing actions", "Learning"]
    return markdown_table(header, rows)
