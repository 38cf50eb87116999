"""`make figures`: measures everything that docs/performance.md shows, and writes its tables and its plot.

A finished part is kept in FOLDER, so the same command goes on where it stopped. Results of other code or
another machine are refused, which keeps the page to one run. Leave the machine idle meanwhile.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import cpuinfo

from jaxenv.cli.options import available_cores
from tests.figures import page
from tests.figures.parts import all_parts
from tests.gpu_report.__main__ import ROOT, claim_folder, describe_machine, write

COMMAND = [sys.executable, "-m", "tests.figures.parts"]


def describe_host():
    processor = cpuinfo.get_cpu_info()["brand_raw"]
    return {
        **describe_machine(),
        "processor": processor,
        "cores": available_cores(),
        "system": platform.system(),
    }


def measure(kind, subject):
    """The part's result, as JSON."""
    variables = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}  # the table gives a cold compile
    done = subprocess.run(
        [*COMMAND, kind, subject], cwd=ROOT, env=variables, stdout=subprocess.PIPE, check=True
    )
    return done.stdout.decode().splitlines()[-1]  # Warp and pygame print a greeting first


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("bench/figures"), metavar="FOLDER")
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the manual's folder")
    args = parser.parse_args(argv)
    if "JAXENV_REFERENCE" not in os.environ:
        parser.error("JAXENV_REFERENCE must name the folder of recordings, which has the Waymo scenes")
    machine = describe_host()
    claim_folder(args.out, machine)

    results = {}
    for kind, subject in all_parts():
        path = args.out / f"{kind}-{subject}.json"
        if not path.exists():
            print(f"Measuring {path.stem}", flush=True)
            write(path, measure(kind, subject))
        results[kind, subject] = json.loads(path.read_text())

    path = args.docs / "performance.md"
    write(path, page.filled(path.read_text("utf-8"), machine, results))
    page.plot(results, args.docs / "images" / "bench.png")
    print(f"Wrote {path}. The README repeats a few of its figures.")


if __name__ == "__main__":
    main()
