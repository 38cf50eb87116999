"""Checks that a game keeps its contract."""

from jaxenv.testing.contract import check_env
from jaxenv.testing.devices import DeviceComparison, check_device

__all__ = ["DeviceComparison", "check_device", "check_env"]
