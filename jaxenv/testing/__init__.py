"""Checks that a game keeps its contract."""

from jaxenv.testing.contract import check_env

__all__ = ["check_env"]
