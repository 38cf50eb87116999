"""Replays of wrapped games and of a batch's slots, and what they keep to explain an episode."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import viewer
from jaxenv.core import registry
from jaxenv.training import Agent, AgentInput, NetworkConfig, TrainedPolicy
from jaxenv.viewer.action_text import orders_of
from jaxenv.wrappers import ClipReward, NormalizeReward
from tests.every_game.games import GAMES
from tests.helpers import KEY
from tests.marks import long_except
from tests.toys import Drift
from tests.training.games import Cues

STEPS = 7
CUES = Cues(max_steps=STEPS)


@dataclasses.dataclass(frozen=True)
class Always(jaxenv.Policy):
    action: int

    def act(self, params, memory, key, view):
        return jnp.int32(self.action), memory


@dataclasses.dataclass(frozen=True)
class Noisy(Drift):
    """Its ticks use their keys."""

    def transition(self, key, state, action, params):
        state = state.replace(position=state.position + 0.01 * jax.random.normal(key, state.position.shape))
        return super().transition(key, state, action, params)


@pytest.fixture(autouse=True)
def toys(monkeypatch):
    monkeypatch.setattr(registry, "_games", {**registry._games, "cues": Cues, "noisy": Noisy})


def reopened(replay, folder):
    replay.save(folder / "game.replay")
    return viewer.load_replay(folder / "game.replay")


def test_a_wrapped_game_gives_every_tick_of_the_game_itself(tmp_path):
    wrapped = jaxenv.FrameSkip(ClipReward(CUES, 0, 0.25), 3)
    replay = reopened(viewer.record(wrapped, [jaxenv.RandomPolicy(wrapped)], seed=2), tmp_path)
    played = np.stack(list(replay.dense_actions()))
    assert (replay.env, replay.steps) == (CUES, STEPS)
    assert (played == played[[0, 3, 6]].repeat(3, axis=0)[:STEPS]).all()
    assert len(np.unique(played, axis=0)) > 1
    assert [int(moment.state.steps) for moment in replay.moments()] == list(range(STEPS + 1))
    right = played == next(replay.moments()).state.cue
    np.testing.assert_array_equal(replay.commentary.rewards["reward"], right)
    assert replay.returns.tolist() == right.sum(axis=0).tolist()


def test_a_wrapper_that_drops_a_ticks_feedback_is_refused():
    @dataclasses.dataclass(frozen=True)
    class Twice(jaxenv.Wrapper):
        def transition(self, key, state, action, params=None):
            return super().transition(key, super().transition(key, state, action, params)[0], action, params)

    with pytest.raises(ValueError, match="hides some of the 2 ticks"):
        viewer.record(Twice(CUES), [Always(0)])


def test_refusals_have_their_reasons(tmp_path):
    replay = reopened(viewer.record(CUES, [Always(3), Always(9)]), tmp_path)
    refusals = {reason: flags.all(axis=0).tolist() for reason, flags in replay.commentary.refusals.items()}
    assert refusals == {"forbidden by the mask": [True, False], "out of range": [False, True]}
    assert not any(flags.any() for flags in viewer.record(CUES, "random").commentary.refusals.values())


def test_a_network_tells_its_value_and_the_probability_of_its_action(tmp_path):
    agent = Agent(CUES, NetworkConfig(width=8))
    policy = TrainedPolicy(agent, jax.tree.map(lambda leaf: 5 * leaf + 0.1, agent.init(KEY)))
    replay = reopened(viewer.record(CUES, ["random", policy]), tmp_path)
    thoughts, state = replay.commentary.policies, next(replay.moments()).state
    assert np.isnan(thoughts["value"][:, 0]).all()

    seen = AgentInput(CUES.observe(state, None)[1], jnp.int32(1), jnp.bool_(True))
    draws = jax.vmap(lambda key: agent.act(policy.weights, None, key, seen, CUES.action_mask(state, None)[1]))
    drawn = draws(jax.random.split(KEY, 4000))
    shares = np.bincount(drawn.action, minlength=4) / 4000
    played = np.stack(list(replay.dense_actions()))[:, 1]
    np.testing.assert_allclose(np.exp(thoughts["log_prob"][:, 1]), shares[played], atol=0.03)
    np.testing.assert_allclose(thoughts["value"][:, 1], drawn.value[0, 0], rtol=1e-5)


@pytest.fixture(scope="module")
def rollout():
    env = jaxenv.FrameSkip(jaxenv.Opponents(Noisy(max_steps=5), "random"), 2)
    batch = NormalizeReward(jaxenv.Batch(env, 4))
    start = batch.reset(KEY)

    def policy(weights, memory, key, ts):
        return batch.sample_action(key, ts), memory, jax.random.normal(key, ts.reward.shape)

    return batch, start, batch.rollout(KEY, policy, start, 8)[1]


@pytest.mark.parametrize("episode", [0, 1])
def test_a_slots_replay_is_the_episode_that_the_batch_played(rollout, episode, tmp_path):
    batch, start, steps = rollout
    replay = viewer.record_slot(batch, start, steps.action, 2, episode=episode, values=steps.extras)
    replay = reopened(replay, tmp_path)
    first, end = np.flatnonzero(steps.first[:, 0, 2])[episode : episode + 2]
    assert replay.steps == steps.info["ticks"][first:end, 2].sum()
    np.testing.assert_allclose(replay.returns, steps.info["episode_return"][end - 1, :, 2], atol=1e-6)
    assert replay.players[:2] == ("agent", "opponent")
    values = replay.commentary.policies["value"]
    np.testing.assert_array_equal(
        values[::2, 0], np.where(steps.active, steps.extras, np.nan)[first:end, 0, 2]
    )
    assert np.isnan(values[1::2]).all()

    # A later game computes any new fields from the actions and the keys.
    _, *recorded = (moment.state.position for moment in replay.moments())
    state = next(replay.moments()).state
    for step, action in enumerate(replay.dense_actions()):
        state, _ = replay.env.advance(jax.random.wrap_key_data(replay.tick_keys[step]), state, action)
        np.testing.assert_allclose(state.position, recorded[step], atol=1e-6)


def test_an_episode_that_the_steps_do_not_have_is_refused(rollout):
    batch, start, steps = rollout
    with pytest.raises(ValueError, match="so it has no episode 9"):
        viewer.record_slot(batch, start, steps.action, episode=9)
    with pytest.raises(ValueError, match=r"must be \[step, player, env\]"):
        viewer.record_slot(batch, start, steps.action, values=steps.extras[0])


def test_an_action_without_a_games_own_words_is_spelt_from_its_spec():
    state = jax.device_get(CUES.reset(KEY)[0])
    assert orders_of(CUES, state, np.int32([2, 0]), state) == [[("2", False)], [("0", False)]]
    assert orders_of(CUES, state.replace(done=np.ones(2, bool)), np.int32([2, 0]), state) == [[], []]


@pytest.mark.slow
@pytest.mark.parametrize("name", long_except(GAMES, "drive"))
def test_a_games_named_parts_make_up_its_whole_reward(name):
    replay = viewer.record(GAMES[name], "uniform" if name == "microrts" else "random")
    parts = replay.commentary.rewards
    assert not parts.get("other", np.zeros(1)).any()
    np.testing.assert_allclose(sum(parts.values()).sum(axis=0), replay.returns, atol=1e-5)
