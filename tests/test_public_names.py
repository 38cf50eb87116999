"""A released name is a promise. A line may be added to public_names.json, or gain an optional argument."""

import importlib
import re
from pathlib import Path

import pytest

from tests import public_names

PAGES = [Path(__file__).parents[1] / "docs" / name for name in ("api.md", "kit.md")]


@pytest.mark.parametrize("section", public_names.SECTIONS)
def test_they_are_as_pinned(section):
    assert public_names.found(section) == public_names.pinned()[section]


@pytest.mark.parametrize("module", public_names.MODULES)
def test_the_api_page_lists_them(module):
    listed = re.findall(r"`([\w.]+)[`(]", "".join(page.read_text("utf-8") for page in PAGES))
    assert {module, *importlib.import_module(module).__all__} - set(listed) == set()
