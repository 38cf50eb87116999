import os
from pathlib import Path

import pytest

from tests.conformance.microrts_trace import replay_and_compare

REFERENCE = os.environ.get("JAXENV_REFERENCE")
TRACES = sorted(Path(REFERENCE, "microrts", "traces").glob("*.npz")) if REFERENCE else []

pytestmark = pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings")


def test_recordings_are_found():
    assert TRACES, f"nothing matches {REFERENCE}/microrts/traces/*.npz"


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_trace_replays_exactly(path):
    replay_and_compare(path)
