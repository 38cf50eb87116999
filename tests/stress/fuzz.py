"""Coverage-guided fuzzing of the file readers, with 10 s and 2 GiB for any one file. It needs atheris.

python -m tests.stress.fuzz [READER ...] [--seconds N]
"""

import argparse
import contextlib
import random
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import atheris

FINDINGS = Path(".cache", "fuzz").resolve()
# Changes of single bytes seldom leave a text well-formed, so half of the time a whole value is replaced.
VALUE = re.compile(rb'"[^"\n]*"|-?\d[\d_.e-]*|true|false|null|\[[^][]*\]|\{[^{}]*\}')
ODD_VALUES = b"""
    0 -1 1.5 1e30 1e999 -1e-45 NaN nan inf 4294967296 99999999999999999999999 true null 2000-01-01
    "" "0" "-1" "\\u0000" "~nobody_here/x" [] [[]] [0] ["",1] {}
""".split()


def mutate(content, max_size, seed):
    draws, values = random.Random(seed), list(VALUE.finditer(content))
    if not values or draws.random() < 0.5:
        return atheris.Mutate(content, max_size)
    old, new = draws.choice(values), draws.choice([*ODD_VALUES, draws.choice(values)[0]])
    return (content[: old.start()] + new + content[old.end() :])[:max_size]


def fuzz(name, seconds):
    with atheris.instrument_imports(include=["jaxenv"]):
        from tests.stress.readers import READERS
    read, seeds = READERS[name]
    folder = Path(tempfile.mkdtemp(dir=FINDINGS))
    (corpus := FINDINGS / name).mkdir(exist_ok=True)
    for index, seed in enumerate(seeds):
        read(folder, seed)
        (corpus / f"seed_{index}").write_bytes(seed)

    def try_one(content):
        with contextlib.suppress(ValueError):
            read(folder, content)

    warnings.simplefilter("error", RuntimeWarning)  # NumPy's overflows
    limits = [f"-max_total_time={seconds}", "-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=1024"]
    atheris.Setup(
        [name, *limits, f"-artifact_prefix={FINDINGS / name}-", str(corpus)], try_one, custom_mutator=mutate
    )
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER")
    parser.add_argument("--seconds", type=int, default=60, help="for each reader")
    args = parser.parse_args()
    FINDINGS.mkdir(parents=True, exist_ok=True)
    if len(args.readers) == 1:
        return fuzz(args.readers[0], args.seconds)
    from tests.stress.readers import READERS

    # A process each, because libFuzzer ends the one that it runs in.
    command = [sys.executable, "-m", __spec__.name, "--seconds", str(args.seconds)]
    failed = [
        name for name in args.readers or READERS if subprocess.run([*command, name], check=False).returncode
    ]
    return f"Findings in {failed}; the files are in {FINDINGS}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
