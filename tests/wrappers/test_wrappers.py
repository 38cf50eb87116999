from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs, wrappers
from jaxenv.testing import check_env
from tests.helpers import KEY, rollout
from tests.marks import long_except
from tests.toys import NEVER, TOYS, Dot, Drift, Fuses

UNEVEN = Fuses(levels=((1, 3), (2, 2), (NEVER, 0)), max_steps=4)
COMPACT = jaxenv.make("microrts", map="basesWorkers4x4", observation="compact")


class Dice(Fuses):
    """Discrete observations, one of them shared."""

    @property
    def observation_spec(self):
        return {"face": specs.Discrete(3), "pair": specs.MultiDiscrete((2, 3), shared=True)}

    def observe(self, state, params):
        return {"face": state.total % 3, "pair": state.steps % np.array([2, 3], np.int32)}


@dataclass(frozen=True, kw_only=True)
class Partners(Fuses):
    levels: tuple = ((1, 3, 3, 3),)
    teams = (0, 0, 0, 1)


WRAPPED = {
    "FrameStack": lambda: wrappers.FrameStack(UNEVEN, 3),
    "FrameStack-concatenated": lambda: wrappers.FrameStack(Dot(), 2, concatenate=True, padding="zeros"),
    "FrameStack-discrete": lambda: wrappers.FrameStack(Dice(), 2, concatenate=True),
    "Grayscale": lambda: wrappers.Grayscale(Dot()),
    "Resize": lambda: wrappers.Resize(Dot(), 3, 4, "linear"),
    "Flatten": lambda: wrappers.Flatten(UNEVEN),
    "Cast": lambda: wrappers.Cast(Dot(), np.float16),
    "Rescale": lambda: wrappers.Rescale(UNEVEN, -1, 1),
    "AgentIndicator": lambda: wrappers.AgentIndicator(Drift()),
    "AgentIndicator-dict": lambda: wrappers.AgentIndicator(Partners(), by_team=True),
    "ClipReward": lambda: wrappers.ClipReward(UNEVEN, 2, 3),
    "TeamReward": lambda: wrappers.TeamReward(Partners(), 0.5),
    "StickyActions": lambda: wrappers.StickyActions(Drift(), 0.5),
    "all-together": lambda: wrappers.Flatten(
        wrappers.FrameStack(
            wrappers.StickyActions(
                wrappers.TeamReward(jaxenv.FrameSkip(jaxenv.Opponents(UNEVEN, "random"), 2))
            ),
            2,
        )
    ),
    "mock": lambda: jaxenv.mock(TOYS["drift"], 3),
}


@pytest.mark.parametrize(
    "name", long_except(WRAPPED, "FrameStack-concatenated", "Resize", "all-together", "mock")
)
@pytest.mark.slow
def test_a_wrapper_keeps_the_contract(name):
    check_env(WRAPPED[name](), max_steps=4)


@pytest.mark.parametrize("padding", ["first", "zeros"])
def test_a_stack_is_cleared_for_just_the_slots_that_restart_and_its_final_observation_is_whole(padding):
    plain, stacked = (
        jaxenv.Batch(env, 8) for env in (UNEVEN, wrappers.FrameStack(UNEVEN, 3, padding=padding))
    )
    bare, seen = (rollout(batch, 9, on_end=jaxenv.final_observation)[1] for batch in (plain, stacked))
    assert 0 < bare.first[0, 0].sum() + bare.first[1, 0].sum() < 8

    def opening(frame):
        return [frame * (padding == "first")] * 2 + [frame]

    def frame(obs, step, slot):
        return np.array([obs["step"][step, 0, slot], obs["luck"][step, slot, ..., 0]])

    first = jax.tree.map(lambda leaf: np.array(leaf)[None], plain.reset(KEY)[1].obs)
    for slot in range(8):
        frames = opening(frame(first, 0, slot))
        for step in range(9):
            if bare.first[step, 0, slot]:
                frames.append(frame(bare.info["final"], step, slot))
                np.testing.assert_array_equal(frame(seen.info["final"], step, slot).T, frames[-3:])
                frames = opening(frame(bare.obs, step, slot))
            else:
                frames.append(frame(bare.obs, step, slot))
            np.testing.assert_array_equal(frame(seen.obs, step, slot).T, frames[-3:])


def test_concatenated_frames_are_channels_with_the_newest_last():
    env = wrappers.FrameStack(Dot(), 2, concatenate=True)
    state, _ = env.reset(KEY, level=np.array([3, 1], np.int32))
    obs = env.step(KEY, state, np.array([1]))[1].obs[0]
    assert np.argwhere(obs).tolist() == [[1, 3, 0], [1, 3, 1], [1, 3, 2], [1, 4, 3], [1, 4, 4], [1, 4, 5]]


def test_packed_observations_stack_and_still_expand():
    env = wrappers.FrameStack(COMPACT, 2)
    expanded = jax.eval_shape(lambda: env.expand_observation(env.reset(KEY)[1].obs))
    assert expanded.shape == (2, 2, 4, 4, 29)


def test_images_are_converted_as_expected():
    image = jnp.zeros((1, 6, 10, 3), jnp.uint8).at[0, :2, :2].set(np.array([200, 100, 50], np.uint8))
    assert wrappers.Grayscale(Dot()).convert(image)[0, 1, 1].tolist() == [124]
    assert wrappers.Grayscale(Dot(), 2).convert(image)[0, 1, 1].tolist() == [50]
    assert np.argwhere(wrappers.Resize(Dot(), 3, 5).convert(image)[0, ..., 0]).tolist() == [[0, 0]]
    assert 0 < wrappers.Resize(Dot(), 3, 5, "linear").convert(image)[0, 0, 1, 0] < 100
    np.testing.assert_allclose(
        wrappers.Rescale(Dot(), -1, 1).convert(image)[0, 0, 1:3, 0], [145 / 255, -1], 1e-6
    )
    halves = wrappers.Rescale(Dot(), 0, 2)
    assert wrappers.Cast(halves, np.int8).convert(halves.convert(image))[0, 0, 0].tolist() == [2, 1, 0]


def test_flatten_is_one_hot_for_discrete_leaves_and_repeats_shared_ones():
    env = wrappers.Flatten(Dice())
    obs = env.step(KEY, env.reset(KEY)[0], np.array([1, 2]))[1].obs
    assert obs.tolist() == [[0, 1, 0, 0, 1, 0, 1, 0], [0, 0, 1, 0, 1, 0, 1, 0]]
    assert env.observation_spec == specs.Box(0, 1, (8,), np.int32)


def test_the_indicator_on_pixels_is_255_and_on_vectors_1():
    pixels = wrappers.AgentIndicator(jaxenv.make("pistonball", n_pistons=3, observation="gray", size=(4, 5)))
    obs = pixels.reset(KEY)[1].obs
    assert obs.shape == (3, 4, 5, 4)
    assert (obs[..., 1:] == 255 * np.eye(3)[:, None, None]).all()
    vectors = wrappers.AgentIndicator(jaxenv.make("pistonball", n_pistons=3, observation="vector"))
    np.testing.assert_array_equal(vectors.reset(KEY)[1].obs[:, 10:], np.eye(3))
    teams = wrappers.AgentIndicator(Partners(), by_team=True).reset(KEY)[1].obs["agent"]
    assert teams.argmax(axis=1).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("env", "rewards"),
    [
        (wrappers.TeamReward(Partners()), [[2, 2, 2, 4], [0, 2.5, 2.5, 4]]),
        (wrappers.TeamReward(Partners(), 0.5, reduce="sum"), [[3.5, 4, 4.5, 4], [0, 3.5, 4, 4]]),
        (wrappers.ClipReward(Partners(), 2, 3), [[2, 2, 3, 3], [0, 2, 3, 3]]),
    ],
)
def test_rewards_change_only_for_players_in_play(env, rewards):
    state, _ = env.reset(KEY)
    for expected in rewards:
        state, ts = env.step(KEY, state, np.arange(4))
        assert ts.reward.tolist() == expected


def test_a_skips_discounted_reward_changes_too():
    env = wrappers.TeamReward(jaxenv.FrameSkip(Partners(levels=((5,) * 4,)), 2, discount=0.5))
    assert env.step(KEY, env.reset(KEY)[0], np.arange(4))[1].info["discounted_reward"].tolist() == [
        3,
        3,
        3,
        6,
    ]


def test_actions_stick_at_their_rate_for_each_player_and_never_across_episodes():
    batch = jaxenv.Batch(wrappers.StickyActions(Fuses(levels=((3, 3),)), 0.25), 2000)
    state, _ = batch.reset(KEY)
    played = []
    for action in (1, 2, 3, 0):
        state, ts = batch.step(state, np.full((2, 2000), action))
        played.append(np.array(ts.reward) - 1)
    assert (played[0] == 1).all()
    assert (played[3] == 0).all()
    assert np.mean(played[1] == 1) == pytest.approx(0.25, abs=0.025)
    assert np.mean((played[1] == 1).all(axis=0)) == pytest.approx(0.25**2, abs=0.02)
    assert np.mean(played[2] == 1) == pytest.approx(0.25**2, abs=0.015)


def test_a_bad_action_is_flagged_even_if_it_is_not_played_and_never_sticks():
    env = wrappers.StickyActions(Fuses(), 1)
    state, ts = env.step(KEY, env.reset(KEY)[0], np.array([99, 2]))
    state, ts = env.step(KEY, state, np.array([3, -1]))
    assert ts.reward.tolist() == [1, 3]
    assert ts.info["invalid_action"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: wrappers.Grayscale(Drift()), "nothing to change"),
        (lambda: wrappers.Rescale(Drift()), "nothing to change"),
        (lambda: wrappers.Flatten(COMPACT), "packed observation"),
        (lambda: wrappers.FrameStack(COMPACT, concatenate=True), "packed observation"),
        (lambda: wrappers.NormalizeObservation(jaxenv.Batch(COMPACT, 2)), "packed observation"),
        (lambda: wrappers.Cast(Dot(), np.int8), "cannot hold"),
        (lambda: wrappers.Cast(Drift(), np.int32), "cannot hold"),
        (lambda: wrappers.Cast(Dot(), float), "at most 32 bits"),
        (lambda: wrappers.FrameStack(Dot(), 0), "num_frames"),
        (lambda: wrappers.StickyActions(Dot(), 25), "from 0 up to 1"),
        (lambda: wrappers.ClipReward(Dot(), 1, -1), "at most high"),
        (lambda: wrappers.NormalizeReward(Dot()), "wraps a Batch"),
        (lambda: wrappers.FrameStack(jaxenv.Batch(Dot(), 2)), "wraps an Environment"),
    ],
)
def test_misuse_gets_a_clear_error(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
