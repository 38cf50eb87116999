"""Leaves a part of a test's cases to `make test-long`."""

import pytest


def long_case(*values, **options):
    return pytest.param(*values, marks=pytest.mark.long, **options)


def long_except(cases, *kept):
    """The cases for `parametrize`, of which only `kept` run in every CI run."""
    assert set(kept) <= set(cases), f"{kept} are not all among {list(cases)}"
    return [case if case in kept else long_case(case) for case in cases]
