"""Any run of pytest that can reach the recordings compiles as users do."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.compiling import may_replay_recordings

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("folder", "arguments", "ignored", "expected"),
    [
        (".", ["tests"], None, True),
        (".", ["."], ["tests/conformance/test_sc2.py"], True),
        (".", ["tests/core", "tests/conformance/test_drive.py::test_trace_replays[a/b]"], None, True),
        (".", ["tests/conformance/test_drive.py"], ["tests/conformance"], True),
        (".", ["tests.conformance.test_drive"], None, True),
        ("tests/core", ["../conformance"], None, True),
        (".", ["tests"], ["tests/conformance/"], False),
        (".", ["tests/core", "tests/test_cli.py::test_list"], None, False),
    ],
)
def test_only_runs_without_recordings_cut_corners(folder, arguments, ignored, expected):
    invocation = SimpleNamespace(dir=ROOT / folder)
    config = SimpleNamespace(args=arguments, invocation_params=invocation, getoption={"ignore": ignored}.get)
    assert may_replay_recordings(config) == expected
