"""`make gpu`: checks every game against the CPU, times the benchmarks, trains each GPU recipe, and reports.

It needs no network. A part takes under eight minutes, and one that has ended is never run again, so the same
command goes on where the last one stopped. Delete a part's folder to repeat it.
"""

import argparse
import hashlib
import json
import os
import platform
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from jaxenv.kit import atomic_write
from tests.gpu_report.parts import COMMAND, WHILE_FLAG, all_parts
from tests.gpu_report.report import DONE, as_markdown, status_of

ROOT = Path(__file__).parents[2]
PART_SECONDS = 470

# In a process of its own, so that this one holds none of the card's memory.
_DESCRIBE_DEVICES = """
import jax, json
first = jax.devices()[0]
devices = f"{jax.device_count()} x {first.device_kind}"
print(json.dumps({"devices": devices, "rehearsal": first.platform == "cpu", "jax": jax.__version__}))
"""


def describe_machine():
    """Everything that the figures depend on."""
    described = subprocess.run([sys.executable, "-c", _DESCRIBE_DEVICES], stdout=subprocess.PIPE, check=True)
    sources = sorted([*ROOT.glob("jaxenv/**/*.py"), *ROOT.glob("configs/*.toml")])
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    return {**json.loads(described.stdout), "python": platform.python_version(), "code": code}


def claim_folder(out, machine):
    path = out / "machine.json"
    if path.exists() and json.loads(path.read_text()) != machine:
        sys.exit(
            f"{out} holds results of other code or another machine; move it away, or choose another folder"
        )
    out.mkdir(parents=True, exist_ok=True)
    write(path, json.dumps(machine, indent=2))


def write(path, text):
    with atomic_write(path) as file:
        file.write(text.encode())


def run_part(part, folder, rehearsal, seconds):
    """Its status, or None if its time ran out."""
    folder.mkdir(exist_ok=True)
    command = [*COMMAND, *part.arguments(folder, rehearsal)]
    variables = dict(os.environ)
    if part.kind == "while":
        variables["XLA_FLAGS"] = f"{variables.get('XLA_FLAGS', '')} {WHILE_FLAG}".strip()
    if part.kind in ("bench", "while"):
        variables["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # the table gives a cold compile
    with (folder / "stdout.txt").open("w") as stdout, (folder / "stderr.txt").open("w") as stderr:
        # In a group of its own, so that stopping it also stops what it has started, which would hold the GPU.
        process = subprocess.Popen(
            command, cwd=ROOT, env=variables, stdout=stdout, stderr=stderr, process_group=0
        )
        try:
            exit_status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    return DONE if exit_status == 0 else f"failed with the exit status {exit_status}"


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="PART", help="such as 'check-*'")
    parser.add_argument("--out", type=Path, default=Path("gpu-report"), metavar="FOLDER")
    parser.add_argument(
        "--minutes", type=float, help="stop after this long; a part cut short is left for later"
    )
    args = parser.parse_args(argv)
    deadline = time.monotonic() + 60 * (args.minutes or float("inf"))
    parts, out = all_parts(), args.out.resolve()
    for pattern in args.patterns:
        if not any(fnmatch(part.name, pattern) for part in parts):
            parser.error(f"no part matches {pattern!r}; there are {', '.join(part.name for part in parts)}")
    chosen = [part for part in parts if any(fnmatch(part.name, pattern) for pattern in args.patterns)]

    machine = describe_machine()
    claim_folder(out, machine)
    if machine["rehearsal"]:
        print('JAX finds no GPU (pip install "jaxenv[cuda]"), so this is a rehearsal on the CPU.')
    for part in chosen:
        folder, seconds = out / part.name, min(PART_SECONDS, deadline - time.monotonic())
        if status_of(folder) is None and seconds > 0:
            print(part.name, end=": ", flush=True)
            status = run_part(part, folder, machine["rehearsal"], seconds)
            if status is None and seconds == PART_SECONDS:
                status = f"stopped after {PART_SECONDS} s, with what it had measured by then"
            if status:
                write(folder / "status.txt", status)
            print(status or "left for the next call")
        write(out / "report.md", as_markdown(out, machine, parts))
    print(f"Wrote {out / 'report.md'}")
    return int(any(status_of(out / part.name) not in (DONE, None) for part in chosen))


if __name__ == "__main__":
    sys.exit(main())
