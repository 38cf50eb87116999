"""The Python examples of a release's pages and notebooks still run. Each file holds one page's, in order."""

import ast
import json

import pytest

from tests.promises.release import RELEASE
from tests.test_docs import PAGE_WITH_GYMNAX, PAGES, ROOT, assert_runs, examples

EXAMPLES = RELEASE / "examples"
# In place of the sizes with which a notebook starts.
SMALL = {"total_steps": 16_384, "games": 4, "simulations": 4}


def statements(program):
    return [ast.dump(statement) for statement in ast.parse(program).body]


def todays_programs():
    """What `test_docs.py` and `test_notebooks.py` run."""
    for page in PAGES:
        yield "\n".join(examples(page))
    for notebook in ROOT.glob("notebooks/*.ipynb"):
        cells = json.loads(notebook.read_bytes())["cells"]
        yield "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")


def at_a_small_size(program):
    first_line, _, rest = program.partition("\n")
    sizes = [f"{name} = {value}" for name, value in SMALL.items()]
    return "\n".join([first_line, *sizes, rest]) if first_line.startswith(tuple(SMALL)) else program


def assert_still_runs(path, folder, monkeypatch):
    """A program with which one of today's still begins is run there, and need not run again."""
    program = path.read_text(encoding="utf-8")
    released = statements(program)
    if not any(statements(today)[: len(released)] == released for today in todays_programs()):
        monkeypatch.setenv("MPLBACKEND", "agg")
        assert_runs(at_a_small_size(program), folder)


@pytest.mark.slow
@pytest.mark.parametrize(
    "path",
    [path for path in sorted(EXAMPLES.glob("*.txt")) if path.stem != PAGE_WITH_GYMNAX.name],
    ids=lambda path: path.stem,
)
def test_the_released_examples_still_run(path, tmp_path, monkeypatch):
    assert_still_runs(path, tmp_path, monkeypatch)


def test_an_example_that_the_docs_no_longer_have_is_run(tmp_path, monkeypatch):
    (path := tmp_path / "page.md.txt").write_text(
        "total_steps = 10**9\nraise SystemExit(f'{total_steps} steps')"
    )
    with pytest.raises(AssertionError, match="16384 steps"):
        assert_still_runs(path, tmp_path, monkeypatch)
