"""Runs each notebook at a small size. To run them whole and store their outputs:

python -m tests.test_notebooks [NOTEBOOK ...]
"""

import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
SMALL = "\ntotal_steps, games, simulations = 16_384, 4, 4"


def execute(notebook):
    # Unix sockets, so that the kernel opens no port.
    client = NotebookClient(notebook, timeout=1800, record_timing=False)
    client.km = client.create_kernel_manager()
    client.km.transport = "ipc"
    return client.execute(cleanup_kc=True)


def count_pictures(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return sum("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws_the_pictures_that_it_stores(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notebook = nbformat.read(path, as_version=4)
    stored = count_pictures(notebook)
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source += SMALL
    assert count_pictures(execute(notebook)) == stored > 0


if __name__ == "__main__":
    for path in sys.argv[1:] or NOTEBOOKS:
        nbformat.write(execute(nbformat.read(path, as_version=4)), path)
