from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs
from jaxenv.testing import check_env
from tests.toys import TOYS, Blanks, Dot, Drift, Fuses, LeavesStaleRows


@pytest.mark.parametrize("name", TOYS)
@pytest.mark.slow
def test_every_toy_keeps_the_contract(name):
    check_env(TOYS[name])


def test_a_game_that_writes_over_its_last_observation_keeps_the_contract():
    check_env(Blanks())


BROKEN = {}


def fails_with(message):
    def register(game):
        BROKEN[game.__name__] = (game, message)
        return game

    return register


@fails_with("hashable")
@dataclass(frozen=True)
class ListOption(Fuses):
    sizes: list = field(default_factory=list)


@fails_with("must count in comparisons")
@dataclass(frozen=True)
class HiddenOption(Fuses):
    size: int = field(default=1, compare=False)


@fails_with("one entry for each player")
class TooFewTeams(Fuses):
    teams = (0,)


@fails_with("observe must match its spec with x64 off")
class WrongObservationDtype(Dot):
    def observe(self, state, params):
        return super().observe(state, params).astype(jnp.float32)


@fails_with("transition must keep the state's types with x64 on")
class WidensUnderX64(Fuses):
    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state.replace(luck=state.luck.sum()), feedback


@fails_with("must not hold a key")
class KeyInState(Drift):
    def start(self, key, level, params):
        return WithKey(super().start(key, level, params).position, key)


class WithKey(jaxenv.State):
    position: jax.Array
    key: jax.Array


@fails_with(r"must be a scalar or \[player")
class InfoWithoutPlayerAxis(Fuses):
    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.replace(info={"counts": jnp.zeros(5)})


@fails_with("obs is NaN or outside")
class ObservationOutOfRange(Drift):
    observation_spec = specs.Box(-0.01, 0.01, (3, 2))


@fails_with("reward is NaN")
class NanReward(Drift):
    def transition(self, key, state, action, params):
        return state, jaxenv.Feedback(jnp.log(state.position[:, 0] - 5))


@fails_with("mask forbids")
class SamplesIllegally(Fuses):
    def sample_actions(self, keys, action_mask):
        return jnp.zeros((2, len(keys)), jnp.int32)


@fails_with("must set invalid_action")
class TrustsItsActions(Fuses):
    def sanitize_action(self, state, action):
        return action, jnp.zeros(2, bool)


@fails_with("must act as the no-op")
class ClipsDiscreteActions(Fuses):
    def sanitize_action(self, state, action):
        return jnp.clip(action, 0, 3), super().sanitize_action(state, action)[1]


@fails_with("must be pure")
class DrawsFromNumpy(Drift):
    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.replace(reward=feedback.reward + np.random.default_rng().uniform(0, 100))


@fails_with("observe as one episode does")
class ObservesBatchesDifferently(Drift):
    def observe_batch(self, states, params):
        return -super().observe_batch(states, params)


fails_with("leave no stale row")(LeavesStaleRows)


@fails_with("those rows of observe_batch")
class ShowsTheWrongPlayers(Blanks):
    def observe_players(self, states, params, player, slot):
        return super().observe_players(states, params, 0 * player, slot)


@fails_with("leave no stale row")
class MissesRestartedRows(Blanks):
    def rewritten(self, states, before):
        return self.sees(before)


@fails_with("up to max_steps|done at max_steps")
class IgnoresTheLimit(Drift):
    def advance(self, key, state, action, params=None):
        return super().advance(key, state, action, params.replace(max_steps=99, speed=0))


@fails_with("A flag must mark just the step")
@dataclass(frozen=True, kw_only=True)
class FlagsStayOn(Fuses):
    levels: tuple = ((2, 3),)

    def advance(self, key, state, action, params):
        after, feedback = super().advance(key, state, action, params)
        return after, feedback.replace(terminated=after.done)


@fails_with("A finished state must not change")
class NeverFreezes(Fuses):
    pass


NeverFreezes.advance_or_freeze = Fuses.advance  # which its class body would be refused for


@fails_with("render must give uint8")
class RendersFloats(Dot):
    def render(self, state, *, params=None):
        return super().render(state) / 255


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_game_fails(name):
    game, message = BROKEN[name]
    with pytest.raises(AssertionError, match=message):
        check_env(game())
