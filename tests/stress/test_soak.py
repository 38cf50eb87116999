"""The soak itself, at a small size. `make soak` runs it whole."""

import pytest

from tests.every_game.games import OPTIONS, every_game
from tests.stress import invariants
from tests.stress.soak import soak

pytestmark = pytest.mark.slow

SMALL = {**OPTIONS, "nmmo": {**OPTIONS["nmmo"], "disabled": ["exchange", "profession"], "npcs": 4}}


@every_game
@pytest.mark.long
def test_careless_play_breaks_nothing(name):
    steps, flagged, episodes, _ = soak(name, 500, 5, {**SMALL[name], "max_steps": 40})
    assert steps > flagged > 0
    assert episodes >= 15


def test_a_broken_invariant_is_named(monkeypatch):
    monkeypatch.setattr(invariants, "pistonball", lambda game, state: {"time stands still": state.steps < 35})
    with pytest.raises(AssertionError, match=r"after 32 steps: \['time stands still'\]"):
        soak("pistonball", 500, 3, {"observation": "vector"})
