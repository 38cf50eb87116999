"""Wrappers that users write, on the public bases."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, Opponents, specs, wrappers
from jaxenv.testing import check_env
from tests.helpers import KEY
from tests.toys import NEVER, Fuses

LONG = Fuses(levels=((NEVER, NEVER),), max_steps=4)


def play(env, *actions):
    """The last state, and each step's TimeStep, of one slot."""
    batch = Batch(env, 1)
    state, timesteps = batch.reset(KEY)[0], []
    for action in actions:
        state, ts = batch.step(state, np.array(action, np.int32)[:, None])
        timesteps.append(jax.device_get(ts))
    return state, timesteps


@dataclass(frozen=True)
class Times100(jaxenv.Wrapper):
    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.replace(reward=feedback.reward * 100)


@dataclass(frozen=True)
class SkipTimes100(jaxenv.FrameSkip):
    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.replace(reward=feedback.reward * 100)


@pytest.mark.parametrize("env", [Times100(LONG), SkipTimes100(LONG, 1), jaxenv.FrameSkip(Times100(LONG), 1)])
def test_a_wrappers_transition_is_played(env):
    assert play(env, [0, 2])[1][0].reward[:, 0].tolist() == [100, 300]


class Spent(jaxenv.WrapperState):
    spent: jax.Array


@dataclass(frozen=True)
class Budget(jaxenv.StatefulWrapper):
    """A player whose actions add up to 3 is out."""

    def start(self, key, level, params):
        return Spent.around(super().start(key, level, params), spent=jnp.zeros(2, jnp.int32))

    def transition(self, key, state, action, params):
        after, feedback = super().transition(key, state, action, params)
        spent = state.spent + self.unwrap(after).total - self.unwrap(state).total
        return after.replace(spent=spent), feedback.replace(terminated=feedback.terminated | (spent >= 3))


def test_a_wrapper_keeps_state_for_an_episode_and_may_end_a_player():
    state, timesteps = play(wrappers.FrameStack(Budget(wrappers.FrameStack(LONG))), *[[2, 0]] * 5)
    assert [ts.terminated[0, 0] for ts in timesteps] == [False, True, False, False, False]
    assert [ts.reward[0, 0] for ts in timesteps] == [3, 3, 0, 0, 3]
    assert timesteps[3].truncated[:, 0].tolist() == [False, True]
    assert state.game.inner.spent.tolist() == [[2, 0]]


def test_a_wrapper_with_a_state_must_say_so():
    class Forgets(jaxenv.Wrapper):
        def start(self, key, level, params):
            return Spent.around(super().start(key, level, params), spent=0)

    with pytest.raises(TypeError, match="must subclass StatefulWrapper"):
        Forgets(LONG).reset(KEY)


@dataclass(frozen=True)
class OffOrFull(wrappers.ActionWrapper):
    action_spec = specs.Discrete(2)

    def convert(self, action, state):
        return 3 * action


def test_an_action_wrapper_checks_its_own_actions_and_converts_them():
    _, (first, second) = play(OffOrFull(LONG), [1, 0], [2, 1])
    assert first.action_mask.shape == (2, 1, 2)
    assert first.reward[:, 0].tolist() == [4, 1]
    assert second.reward[:, 0].tolist() == [1, 4]
    assert second.info["invalid_action"][:, 0].tolist() == [True, False]


def test_a_converted_action_of_the_wrong_shape_is_refused_and_not_broadcast():
    class GivesAColumn(OffOrFull):
        def convert(self, action, state):
            return action[:, None]

    with pytest.raises(ValueError, match=r"GivesAColumn.convert .* shape \(2,\).* not \(2, 1\)"):
        play(GivesAColumn(LONG), [1, 0])


def test_the_bases_keep_the_contract():
    check_env(OffOrFull(Budget(Fuses())))


def test_a_reward_wrapper_sees_the_games_states_and_its_info():
    class Shaped(wrappers.RewardWrapper):
        def reward(self, before, after, feedback, params):
            return 10 * (after.total - before.total) + (feedback.info["noise"] >= 0)

    assert play(Shaped(Budget(LONG)), [1, 2])[1][0].reward[:, 0].tolist() == [11, 21]
    with pytest.raises(TypeError, match="must override convert or reward"):
        wrappers.RewardWrapper(LONG)


@dataclass(frozen=True)
class Plays(jaxenv.Policy):
    """Its weights are its action."""

    action: int

    @property
    def params(self):
        return np.int32(self.action)

    def act(self, params, memory, key, view):
        return params, memory


@dataclass(frozen=True)
class PlaysTheTick(jaxenv.Policy):
    """A bot whose action is the number of times that it has been asked."""

    views_state = True

    def init(self, key):
        return jnp.int32(0)

    def act(self, params, memory, key, view):
        return memory, memory + 1


THREE = Fuses(levels=((NEVER,) * 3,), max_steps=8)


def test_nested_opponents_each_keep_their_own_weights_and_chances():
    inner = Opponents(THREE, [Plays(1), Plays(2)], lineups=[[-1, 0, -1], [-1, 1, -1]], weights=[0, 1])
    env = Opponents(inner, [Plays(3), Plays(0)], lineups=[[-1, -1, 0], [-1, -1, 1]], weights=[1, 0])
    state, (ts,) = play(env, [0, 0, 0])
    assert ts.reward[:, 0].tolist() == [1, 3, 4]
    assert ts.active[:, 0].tolist() == [True, False, False]
    assert env.with_lineup(state.game, 1).inner.inner.scripted.tolist() == [[False, True, True]]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: jaxenv.FrameSkip(env, 4),
        lambda env: wrappers.FrameStack(jaxenv.FrameSkip(jaxenv.FrameSkip(env, 2), 2)),
        lambda env: jaxenv.FrameSkip(wrappers.StickyActions(OffOrFull(env), 1), 4),
        lambda env: Opponents(jaxenv.FrameSkip(env, 4), [PlaysTheTick()], lineups=[[-1, -1, 0]]),
    ],
    ids=["skip", "skips", "changed actions", "nested"],
)
def test_a_bot_plays_every_tick_of_the_game_itself_whatever_the_caller_plays_through(wrap):
    env = Opponents(wrap(THREE), [None, PlaysTheTick()], lineups=[[-1, 0, -1], [-1, 1, -1]], weights=[0, 1])
    state, _ = play(env, [0, 0, 0])
    assert env.unwrap(state.game).total[0, 1] == 0 + 1 + 2 + 3


def test_a_policy_that_sees_timesteps_plays_the_wrapped_game_as_the_caller_does():
    state, _ = play(Opponents(jaxenv.FrameSkip(OffOrFull(LONG), 2), Plays(1)), [0, 0])
    assert state.game.inner.total.tolist() == [[0, 6]]


def test_an_adapter_leaves_the_seats_that_are_handed_over_already():
    from jaxenv.adapters.gymnasium import Env

    handed_over = Opponents(LONG, Plays(3))
    assert Env(handed_over).games.env is handed_over
    with pytest.raises(ValueError, match="Seat 1 is handed over already"):
        Env(handed_over, seat=1)


def test_unwrapping_the_games_own_state_gives_it_back():
    env = jaxenv.Opponents(Fuses(), "random")
    state = env.unwrap(env.begin(KEY, 0))
    assert env.unwrap(state) is state


def test_a_zero_sum_reward_pays_only_for_a_lead_over_rivals_in_play():
    env = wrappers.ZeroSumReward(Fuses(levels=((1, 1, 1),)))
    assert env.convert(jnp.array([6.0, 2, 0]), jnp.ones(3, bool)).tolist() == [5, -1, -4]
    assert env.convert(jnp.array([6.0, 2, 0]), jnp.array([True, True, False]))[:2].tolist() == [4, -4]
    with pytest.raises(ValueError, match="two or more teams"):
        wrappers.ZeroSumReward(Fuses(levels=((1,),)))


def test_a_pool_of_levels_that_are_not_stacked_is_refused():
    with pytest.raises(ValueError, match=r"LevelPool\.of"):
        _ = jaxenv.LevelPool([{"pile": 3}, {"pile": 4}]).count
