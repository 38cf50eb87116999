from dataclasses import dataclass

import jax
import jax.numpy as jnp
import pytest

import jaxenv
from jaxenv.cli.main import main
from jaxenv.core import registry
from jaxenv.games import BUILT_IN
from jaxenv.kit import on_accelerator
from jaxenv.testing import check_device
from tests.toys import Drift, DriftState, Fuses


class MiscountsLate(Fuses):
    def transition(self, key, state, action, params):
        return super().transition(key, state, action + on_accelerator() * (state.steps == 2), params)


class StartsOtherwise(Fuses):
    def start(self, key, level, params):
        state = super().start(key, level, params)
        return state.replace(luck=state.luck + on_accelerator())


class HasOtherLevels(Fuses):
    def make_params(self):
        return Fuses(levels=((3, 3 + on_accelerator()),)).make_params()


class DriftsFaster(Drift):
    def transition(self, key, state, action, params):
        return super().transition(
            key, state, action, params.replace(speed=params.speed + on_accelerator() / 500)
        )


@dataclass(frozen=True, kw_only=True)
class OnALine(Drift):
    """Everyone stands at 0.5, and scores past a line that lies a little lower on an accelerator."""

    gap: float

    def start(self, key, level, params):
        return DriftState(jnp.full((3, 2), 0.5))

    def transition(self, key, state, action, params):
        return state, jaxenv.Feedback(
            state.position[:, 0] > 0.5 + self.gap * (1 - 2 * on_accelerator()), False
        )


def test_games_that_play_alike_pass_through_restarts():
    assert check_device(Fuses(), num_envs=4) == (True, 4, 0)
    floats = check_device(Drift(), num_envs=4)
    assert not floats.exact
    assert floats.episodes_ended >= 4


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (MiscountsLate(), r"on step 3: timestep.reward"),
        (StartsOtherwise(), r"after the reset: state.game.luck\[0\]"),
        (HasOtherLevels(), r"in params: levels"),
        (DriftsFaster(), r"on step 1: state.game.position"),
        (OnALine(gap=1e-5), r"on step 1: state.episode_return"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_planted_fault_is_found(game, message):
    with pytest.raises(AssertionError, match=message):
        check_device(game, num_envs=4)


def test_what_rounding_decides_is_counted_and_is_no_fault():
    assert check_device(OnALine(gap=1e-7), num_envs=4, steps=3).close_calls == 3


@pytest.mark.slow
def test_the_command_goes_on_after_a_fault_and_then_fails(monkeypatch, capsys):
    monkeypatch.setattr(jax, "clear_caches", lambda: None)  # or other tests would compile again
    monkeypatch.setitem(registry._games, "faulty", StartsOtherwise)
    monkeypatch.setitem(registry._games, "sound", Fuses)
    assert main(["check", "sound", "--num-envs", "4"]) == 0
    with pytest.raises(SystemExit, match=r"the results differ in faulty$"):
        main(["check", "faulty", "sound", "--num-envs", "4"])
    *_, faulty, sound = capsys.readouterr().out.splitlines()
    assert faulty.startswith("faulty: FAILED. The device differs after the reset")
    assert sound == "sound: identical through 4 episode ends"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sc2", "microrst"], "Did you mean 'microrts'"),
        (["sc2", "drive", "--max-steps", "5"], "exactly one game"),
    ],
)
def test_a_mistake_is_named_before_anything_is_played(capsys, words, message):
    assert main(["check", *words]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


@pytest.mark.long
@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize("game", BUILT_IN)
def test_the_usual_cases_pass(game):
    assert main(["check", game]) == 0
