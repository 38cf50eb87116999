"""The results of the parts as one page of Markdown."""

import json
from statistics import median

from jaxenv.cli.suite import CASES
from jaxenv.training.runs.metrics import read_metrics, recent_mean
from tests.gpu_report.parts import WHILE_FLAG

DONE = "done"


def status_of(folder):
    """DONE, why the part failed, or None if it has yet to run."""
    path = folder / "status.txt"
    return path.read_text() if path.exists() else None


def as_markdown(out, machine, parts):
    def folders(kind):
        return {part.subject: out / part.name for part in parts if part.kind == kind}

    heading = f"## On {machine['devices']}\n\nWith jax {machine['jax']} and Python {machine['python']}."
    if machine["rehearsal"]:
        heading += (
            " **There was no GPU.** This is a rehearsal on the CPU, and none of its"
            " figures says anything about a GPU."
        )
    sections = [
        heading,
        "### Beside the CPU",
        _verdicts(folders("check"), first_line=1),  # after the one that names the device
        "### Steps",
        f"Each case is at its best batch size. The second rate is with `XLA_FLAGS={WHILE_FLAG}`.",
        _benchmarks(folders("bench"), folders("while")),
        "### Training",
        "The rate is the median over the updates after the first, which includes compilation.",
        _trainings(folders("train"), folders("tuned")),
        _verdicts(folders("resume"), first_line=-1),
    ]
    unfinished = [
        f"- `{part.name}`: {status_of(out / part.name) or 'not run yet'}"
        for part in parts
        if status_of(out / part.name) != DONE
    ]
    if unfinished:
        sections += ["### Not finished", "\n".join(unfinished)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _verdicts(folders, first_line):
    outputs = [(folder / "stdout.txt").read_text() for folder in folders.values() if status_of(folder)]
    return "\n".join(f"- {line}" for output in outputs for line in output.splitlines()[first_line:])


def _best_row(folder):
    path = folder / "bench.json"
    return max(json.loads(path.read_text()), key=lambda row: row["rate"]) if path.exists() else None


def _benchmarks(plain, with_while):
    rows = []
    for name, folder in plain.items():
        if best := _best_row(folder):
            captured = _best_row(with_while[name])
            rows.append(
                [
                    CASES[name].title,
                    "Agents" if CASES[name].counts_agents else "Games",
                    f"{best['num_envs']:,}",
                    f"{best['rate']:,.0f}",
                    f"{captured['rate']:,.0f}" if captured else "",
                    f"{best['compile_seconds']:.0f} s",
                    f"{best['memory_bytes'] / 2**20:,.0f} MiB",
                ]
            )
    return markdown_table(
        ["Case", "Steps of", "Games", "Steps/s", "With `+WHILE`", "Cold compile", "Arrays"], rows
    )


def _trainings(repeatable, tuned):
    titles = {f"`{recipe}`": folder for recipe, folder in repeatable.items()}
    titles |= {f"`{recipe} --run.repeatable false`": folder for recipe, folder in tuned.items()}
    rows = []
    for title, folder in titles.items():
        if updates := read_metrics(folder / "run"):
            rates = [update["steps_per_second"] for update in updates[1:]]
            tenth = max(len(updates) // 10, 1)
            returns = [recent_mean(part, "episode_return") for part in (updates[:tenth], updates[-tenth:])]
            rows.append(
                [
                    title,
                    f"{len(updates):,}",
                    f"{median(rates):,.0f}" if rates else "",
                    f"{updates[0]['seconds']:.0f} s",
                    *(f"{value:.2f}".replace("nan", "") for value in returns),
                ]
            )
    header = ["Recipe", "Updates", "Steps/s", "First update", "Return after a tenth", "Return at the end"]
    return markdown_table(header, rows)


def markdown_table(header, rows):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])
