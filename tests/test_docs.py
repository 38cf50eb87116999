"""Runs the Python examples of each page, in order, as one program."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGE_WITH_GYMNAX = ROOT / "docs" / "jax-libraries.md"  # it runs in the other environment


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def assert_runs(program, folder):
    (path := folder / "examples.py").write_text(program, encoding="utf-8")
    result = subprocess.run([sys.executable, path], cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page != PAGE_WITH_GYMNAX],
    ids=lambda page: page.name,
)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path):
    assert_runs("\n".join(examples(page)), tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
