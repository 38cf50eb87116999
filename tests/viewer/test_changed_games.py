"""Replays under another device's arithmetic, and in later releases whose games have changed."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import viewer
from jaxenv.cli.main import main
from jaxenv.core import registry
from tests.helpers import assert_trees_equal
from tests.toys import Dot
from tests.viewer.test_replay import last, rewritten

pytestmark = pytest.mark.filterwarnings("error")


class Level(NamedTuple):
    seed: Any  # float32[]


class ChaosState(jaxenv.State):
    x: jax.Array  # float32[]


@dataclass(frozen=True, kw_only=True)
class Chaos(Dot):
    """The logistic map, which doubles a rounding error on each step. It ends when x is nearly 1."""

    max_steps: int = 60
    ending: ClassVar[float] = 2.0  # never

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelPool.of([Level(np.float32(0.3))]))

    def start(self, key, level, params):
        return ChaosState(level.seed)

    def grown(self, x):
        return 3.99 * x * (1 - x)

    def transition(self, key, state, action, params):
        x = self.grown(state.x)
        return state.replace(x=x), jaxenv.Feedback(x + action, x > self.ending)

    def observe(self, state, params):
        return jnp.full((1, 6, 10, 3), 255 * state.x).astype(jnp.uint8)


class OtherRounding(Chaos):
    def grown(self, x):
        return 3.99 * x - 3.99 * (x * x)


class EndsEarly(Chaos):
    version = 2
    ending = 0.99


class OnlyRenumbered(Chaos):
    version = 2


class GrownLevel(NamedTuple):
    seed: Any
    wind: Any = np.float32(0.5)


class GrownState(ChaosState):
    total: jax.Array  # float32[]
    key: jax.Array


class WithNewFields(OtherRounding):
    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelPool.of([GrownLevel(np.float32(0.9), np.float32(7))]))

    def start(self, key, level, params):
        return GrownState(level.seed, level.wind, key)

    def transition(self, key, state, action, params):
        return super().transition(key, state.replace(total=state.total + state.x), action, params)


class RenamedState(jaxenv.State):
    population: jax.Array

    @property
    def x(self):
        return self.population


class WithRenamedField(Chaos):
    def start(self, key, level, params):
        return RenamedState(level.seed)

    def transition(self, key, state, action, params):
        return state.replace(population=self.grown(state.x)), jaxenv.Feedback(action, False)


@pytest.fixture(autouse=True)
def recorded(tmp_path, monkeypatch):
    """The episode, which is also in the working folder as 1.replay and 2.replay, by their formats."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry._games, "chaos", Chaos)
    replay = viewer.record(Chaos(), ["random"])
    replay.save("2.replay")
    without_states = {"format_version": 1, "tracks": {}}
    content = rewritten(without_states, "2.replay", **dict.fromkeys(replay.recording.tracks))
    (tmp_path / "1.replay").write_bytes(content)
    return replay


def release(game):
    registry._games["chaos"] = game


def xs(replay):
    return [float(moment.state.x) for moment in replay.moments()]


@pytest.mark.parametrize("game", [OtherRounding, EndsEarly])
def test_format_2_shows_the_recorded_episode(game, recorded, tmp_path):
    viewer.save_html(recorded, "recorded.html")
    release(game)
    assert main(["watch", "2.replay"]) == 0
    assert (tmp_path / "watch.html").read_text() == (tmp_path / "recorded.html").read_text()
    assert xs(viewer.load_replay("2.replay")) == xs(recorded)


def test_format_1_is_exact_in_the_same_game(recorded):
    replay = viewer.load_replay("1.replay")
    assert replay.drift is None
    assert_trees_equal(last(replay), last(recorded))


@pytest.mark.parametrize(
    ("game", "step", "message"),
    [
        (OtherRounding, None, "drifted from the recorded episode: it ends with other returns"),
        (EndsEarly, 3, "by step 3: the game ends there, and the recording at step 60.* this is version 2"),
        (OnlyRenumbered, None, "may have drifted, although it ends as it was recorded"),
    ],
)
def test_format_1_plays_to_its_end_and_says_that_it_drifted(game, step, message, tmp_path, capsys):
    release(game)
    replay = viewer.load_replay("1.replay")
    with pytest.warns(viewer.DriftWarning, match=message):
        assert len(xs(replay)) == 61
    assert replay.drift.step == step

    assert main(["watch", "1.replay", "--save-replay", "again.replay"]) == 0
    assert capsys.readouterr().err == f"jaxenv: 1.replay: {replay.drift.message}\n"
    assert replay.drift.message in (tmp_path / "watch.html").read_text()
    # Saving it again must not pass off the drifted states as the recorded ones.
    assert viewer.load_replay("again.replay").drift == replay.drift
    release(Chaos)
    assert viewer.load_replay("again.replay").drift is None


def test_a_new_field_of_a_level_takes_its_default_and_one_of_a_state_is_computed(recorded):
    release(WithNewFields)
    np.testing.assert_allclose(viewer.load_replay("1.replay").params.levels.stacked, [[0.3], [0.5]])
    replay = viewer.load_replay("2.replay")
    assert xs(replay) == xs(recorded)
    *_, end = replay.moments()
    assert end.state.total == pytest.approx(0.5 + sum(xs(recorded)[:-1]))


def test_a_state_may_hold_a_key():
    release(WithNewFields)
    replay = viewer.record(WithNewFields(), ["random"])
    replay.save("2.replay")
    assert xs(viewer.load_replay("2.replay")) == xs(replay)


def test_a_renamed_field_is_computed_and_the_replay_says_so(recorded):
    release(WithRenamedField)
    with pytest.warns(viewer.DriftWarning, match=r"no longer has moment\.state\.x as recorded"):
        end = last(viewer.load_replay("2.replay"))
    assert (end.state.population, end.returns) == (last(recorded).state.x, recorded.returns)
