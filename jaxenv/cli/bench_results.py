"""The folder of `jaxenv bench --all`: each case's latest results as JSON, as tables and as a plot."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import jax
import pydantic

import jaxenv
from jaxenv.cli import suite
from jaxenv.kit.outputs import PNG, FileKind, replacing, require_replaceable

Row: TypeAlias = dict[str, Any]
"""One case at one batch size."""


FORMAT_VERSION = 2
"""It is in each row. Those of version 1 have no such field, and no "setting"."""

MAX_BYTES = 16 * 2**20
"""The most that is read of a file of results."""


_TABLE_HEAD = ["| Case | Steps/s | Of | Games | Cold compile | Arrays |", "|---|---|---|---|---|---|"]
_LINE_OF_TABLES = re.compile(r"|\|.*\||\d+ x .*, jax .*")  # a blank line, a row or a heading


class _StoredRow(pydantic.BaseModel):
    """The fields that tables and plots read."""

    format_version: int = 1
    case: str
    num_envs: pydantic.PositiveInt
    devices: str
    jax: str
    rate: pydantic.FiniteFloat
    compile_seconds: float
    memory_bytes: float
    setting: dict[str, str | int | bool] = {}


def present_setting(steps: int, runs: int, seed: int, sweep: bool) -> dict[str, Any]:
    """All else on which a measurement depends. Only rows with the same setting and JAX share a table."""
    devices = jax.local_devices()
    return {
        "devices": f"{len(devices)} x {devices[0].device_kind}",
        # A digest, because results are often published.
        "host": hashlib.sha256(platform.node().encode()).hexdigest()[:8],
        "jaxenv": jaxenv.__version__,
        "XLA_FLAGS": os.environ.get("XLA_FLAGS", ""),
        "steps": steps,
        "runs": runs,
        "seed": seed,
        "sweep": sweep,
    }


def prepare_folder(folder: Path) -> None:
    """Make the folder, and raise if saving would replace a file that is not a benchmark's."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, kind in _KINDS.items():
        require_replaceable(folder / name, kind)
    _stored_rows(folder)


def save_case(rows: Sequence[Row], folder: Path) -> list[Row]:
    """Put one case's rows in place of its earlier ones, and return all the rows that the folder now holds."""
    by_case = _by_case(_stored_rows(folder)) | _by_case(rows)
    merged = [row for own in by_case.values() for row in own]
    for name, text in (("bench.json", json.dumps(merged, indent=2)), ("bench.md", as_tables(merged))):
        with replacing(folder / name, _KINDS[name]) as file:
            file.write(text.encode())
    with replacing(folder / "bench.png", PNG) as file:
        _plot(merged, file)
    return merged


def as_tables(rows: Sequence[Row]) -> str:
    """Markdown: a table for each machine and setting, with each case at its best batch size."""
    lines = []
    for heading, alike in _by_heading(rows).items():
        lines += [heading, "", *_TABLE_HEAD]
        for name, own in _by_case(alike).items():
            best = max(own, key=lambda row: row["rate"])
            cells = (
                _title(name),
                f"{best['rate']:,.0f}",
                "agents" if _counts_agents(best) else "games",
                f"{best['num_envs']:,}",
                f"{best['compile_seconds']:.1f} s",
                f"{best['memory_bytes'] / 2**20:,.0f} MiB",
            )
            lines.append(f"| {' | '.join(cells)} |")
        lines.append("")
    return "\n".join(lines)


def _plot(rows: Sequence[Row], file: BinaryIO) -> None:
    from matplotlib.figure import Figure  # which takes a second

    groups = _by_heading(rows)
    figure = Figure(figsize=(8, 4 * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), squeeze=False).flat
    for axes, (heading, alike) in zip(panels, groups.items(), strict=True):
        for name, own in _by_case(alike).items():
            sizes = [row["num_envs"] for row in own]
            rates = [row["rate"] for row in own]
            axes.plot(sizes, rates, "o-", label=_title(name))
        axes.set(xlabel="Games in the batch", ylabel="Game or agent steps/s", yscale="log")
        axes.set_title(heading, loc="left", fontsize="small", wrap=True, parse_math=False)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.3)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(file, format="png")


def _title(case: str) -> str:
    """A stored case may be one that this release no longer has."""
    return suite.CASES[case].title if case in suite.CASES else case


def _counts_agents(row: Row) -> bool:
    if row["case"] in suite.CASES:
        return suite.CASES[row["case"]].counts_agents
    return bool(row["rate"] != row.get("steps_per_second"))


def _by_case(rows: Sequence[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row["case"], []).append(row)
    return groups


def _by_heading(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """A case stays in one piece. Its last batch is the largest, and so names the most devices."""
    groups: dict[str, list[Row]] = {}
    for own in _by_case(rows).values():
        groups.setdefault(_heading(own[-1]), []).extend(own)
    return groups


def _heading(row: Row) -> str:
    setting = dict(row.get("setting", {}))
    devices = setting.pop("devices", row["devices"])
    details = ", ".join(f"{name} {value}" for name, value in setting.items() if value != "")
    heading = f"{devices}, jax {row['jax']}; {details or 'other settings not recorded'}"
    return " ".join(heading.split())  # on one line, whatever XLA_FLAGS holds


def _stored_rows(folder: Path) -> list[Row]:
    path = folder / "bench.json"
    require_replaceable(path, _KINDS[path.name])
    if not path.exists() or not path.stat().st_size:
        return []
    with path.open("rb") as file:
        rows = _read_rows(file)
    if any(row.get("format_version", 1) > FORMAT_VERSION for row in rows):
        raise ValueError(f"{path} is in a newer format than this jaxenv reads; choose another --out")
    return rows


def _read_rows(file: BinaryIO) -> list[Row]:
    rows: list[Row] = json.loads(file.read(MAX_BYTES))
    pydantic.TypeAdapter(list[_StoredRow]).validate_python(rows, strict=True)
    return rows


def _is_results(file: BinaryIO) -> bool:
    try:
        return bool(_read_rows(file))
    except (ValueError, RecursionError):
        return False


def _is_tables(file: BinaryIO) -> bool:
    """With a user's notes added, it is no longer jaxenv's to replace."""
    lines = file.read(MAX_BYTES).decode("utf-8-sig", "replace").splitlines()
    return lines[2:4] == _TABLE_HEAD and all(map(_LINE_OF_TABLES.fullmatch, lines))


_KINDS = {
    "bench.json": FileKind("the results of jaxenv bench --all", _is_results),
    "bench.md": FileKind("a table as jaxenv bench --all wrote it", _is_tables),
    "bench.png": PNG,
}
