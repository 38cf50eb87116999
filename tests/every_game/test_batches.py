"""The faults that users report in other libraries' batches, looked for in each game."""

from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.core import sampling
from jaxenv.core.specs import Categorical
from jaxenv.wrappers.seating import CALLER
from tests.every_game.games import GAMES, LIMIT, every_game, fingerprint, noop, with_levels, with_teams
from tests.helpers import KEY, assert_trees_equal, slots

pytestmark = pytest.mark.slow

SLOTS = 6


def batch_of(name, **options):
    return jaxenv.Batch(GAMES[name], SLOTS, sampler=jaxenv.samplers.Cyclic(), **options)


def play(batch, steps, start=None, key=KEY):
    """The states and the TimeSteps, each as a list."""
    moments = [start or batch.reset(key)]
    for step in range(steps):
        state, ts = moments[-1]
        moments.append(batch.step(state, batch.sample_action(jax.random.fold_in(key, step), ts)))
    return list(zip(*jax.device_get(moments[1:]), strict=True))


@cache
def ten_episodes(name):
    return play(batch_of(name), 10 * LIMIT)


def about_to_end(state, ending):
    def hurried(game):
        game = game.replace(steps=jnp.where(ending, LIMIT - 1, game.steps))
        return game.replace(inner=hurried(game.inner)) if hasattr(game, "inner") else game

    return state.replace(game=hurried(state.game))


@every_game
def test_a_limit_of_7_gives_7_steps_each_time_after_a_reset_on_step_4(name):
    batch = batch_of(name)
    start = batch.reset_where(play(batch, 4)[0][-1], np.ones(SLOTS, bool))
    ended = [ts.done.all(axis=0) for ts in play(batch, 3 * LIMIT, start)[1]]
    np.testing.assert_array_equal(ended, np.tile(np.arange(1, 22)[:, None] % LIMIT == 0, SLOTS))


@every_game
def test_flags_last_one_step(name):
    flagged = [(ts.terminated | ts.truncated).any() for ts in ten_episodes(name)[1]]
    assert np.flatnonzero(flagged).tolist() == list(range(LIMIT - 1, 10 * LIMIT, LIMIT))


@with_levels
def test_a_level_changes_on_the_ending_step(name):
    states, steps = ten_episodes(name)
    for state, ts in zip(states, steps, strict=True):
        np.testing.assert_array_equal(state.game.level != ts.info["level"], ts.done.all(axis=0))


@every_game
@pytest.mark.parametrize("ending", [(), (4,), (0, 3, 5), range(SLOTS)], ids=len)
def test_each_slot_that_ends_gets_its_own_start_and_no_other_changes(name, ending):
    batch, ends = batch_of(name), np.isin(np.arange(SLOTS), ending)
    state, ts = batch.reset(KEY)
    action = batch.sample_action(KEY, ts)
    (after, ts), (untouched, _) = batch.step(about_to_end(state, ends), action), batch.step(state, action)
    np.testing.assert_array_equal(ts.first.all(axis=0), ends)
    assert_trees_equal(slots(after.game, ~ends), slots(untouched.game, ~ends))
    assert len({fingerprint(slots(after.game.replace(level=None), slot)) for slot in ending}) == len(ending)


@every_game
def test_ten_episodes_in_one_slot_have_ten_starts(name):
    starts = [slots(state.game.replace(level=None), 0) for state in ten_episodes(name)[0][LIMIT - 1 :: LIMIT]]
    assert len(set(map(fingerprint, starts))) == 10


@every_game
def test_an_action_out_of_range_or_nan_is_a_flagged_no_op_that_spoils_no_return(name):
    batch, game = batch_of(name), GAMES[name]
    state, ts = batch.reset(KEY)
    legal = batch.sample_action(KEY, ts)

    def with_value(value):
        return batch.step(state, jax.tree.map(lambda leaf, own: leaf.at[0, 2].set(own), legal, value))

    expected = with_value(noop(game))
    for wrong in (9999, -1):
        after, ts = with_value(
            jax.tree.map(
                lambda spec, wrong=wrong: wrong if isinstance(spec, Categorical) else np.nan, game.action_spec
            )
        )
        assert np.argwhere(ts.info["invalid_action"]).tolist() == [[0, 2]]
        assert_trees_equal((after, ts.obs, ts.reward), (expected[0], expected[1].obs, expected[1].reward))
    assert all(np.isfinite(ts.info["episode_return"]).all() for ts in play(batch, LIMIT, (after, ts))[1])


@pytest.mark.parametrize("name", ["drive", "microrts", "nmmo", "sc2"])
def test_a_fraction_is_no_discrete_action(name):
    state, ts = batch_of(name).reset(KEY)
    with pytest.raises(TypeError, match="must have integer dtype"):
        batch_of(name).step(
            state, jax.tree.map(lambda leaf: leaf + 0.5, batch_of(name).sample_action(KEY, ts))
        )


@every_game
def test_slot_5_renders_straight_after_reset(name):
    batch = batch_of(name)
    first, last = (batch.render(batch.reset(KEY)[0], slot) for slot in (0, 5))
    assert (last.dtype, last.ndim, last.shape[2]) == (np.uint8, 3, 3)
    assert not np.array_equal(first, last)


@every_game
def test_flattened_rewards_and_observations_agree(name):
    game, ts = GAMES[name], ten_episodes(name)[1][3]
    tags = np.arange(ts.reward.size).reshape(ts.reward.shape)
    for spec, leaf in zip(*map(jax.tree.leaves, (game.observation_spec, ts.obs)), strict=True):
        if not spec.shared:
            flat_tags, rows = jaxenv.flatten_players((tags, leaf))
            np.testing.assert_array_equal(rows, leaf[np.unravel_index(flat_tags, tags.shape)])
            np.testing.assert_array_equal(flat_tags % SLOTS, np.arange(SLOTS).repeat(game.num_players))


@pytest.mark.parametrize("name", ["drive", "microrts", "nmmo", "sc2"])
def test_a_mask_that_allows_nothing_has_no_log_probability_or_entropy(name):
    game, ts = GAMES[name], ten_episodes(name)[1][0]
    for spec, mask in zip(*map(jax.tree.leaves, (game.action_spec, ts.action_mask)), strict=True):
        mask = np.array(mask[0, :2])
        mask[0] = False
        logits = jaxenv.masked_logits(np.random.default_rng(0).normal(size=mask.shape), mask, spec.sizes)
        for part, allowed in zip(
            *(np.split(each, np.cumsum(spec.sizes)[:-1], -1) for each in (logits, mask)), strict=True
        ):
            log_p, unused = np.asarray(jax.nn.log_softmax(part)), ~allowed.any(axis=-1)
            assert not log_p[unused, 0].any()
            assert not (np.exp(log_p) * log_p)[unused].any()


@with_levels
def test_a_pool_is_stored_once_however_many_slots_there_are(name):
    options = {"map": ["basesWorkers8x8"] * 17} if name == "microrts" else {}
    game = jaxenv.make(name, **options) if options else GAMES[name]
    state = jax.eval_shape(jaxenv.Batch(game, 4096).reset, KEY)[0]
    assert not [leaf for leaf in jax.tree.leaves(state.game) if leaf.shape[1:2] == (17,)]
    assert not [leaf for leaf in jax.tree.leaves(jaxenv.Batch(game, 4096).params) if 4096 in leaf.shape]


@every_game
def test_two_devices_play_as_one_also_over_the_last_obs_and_give_its_gradient(name):
    one, two = batch_of(name), batch_of(name, devices=jax.devices())
    state, ts = two.reset(KEY)
    for step, expected in enumerate(ten_episodes(name)[1][: 2 * LIMIT + 1]):
        state, ts = two.step(state, two.sample_action(jax.random.fold_in(KEY, step), ts), last_obs=ts.obs)
        jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), ts, expected)

    def gradient(batch, ts):
        def on_device(weight, obs):
            return batch._sharding.total(jax.grad(lambda weight: jnp.tanh(weight * obs).sum())(weight))

        own = [leaf for leaf in jax.tree.leaves(ts.obs) if leaf.ndim > 2][-1].astype(np.float32)
        return float(jax.jit(batch._sharding.map(on_device, (None, 1), None))(0.01, own))

    assert gradient(two, ts) == pytest.approx(gradient(one, expected), rel=1e-3)


@with_levels
def test_each_episode_of_a_slot_scores_its_own_level(name):
    sampler, steps = (
        jaxenv.samplers.Prioritized(score=lambda returns, lengths: returns[0]),
        ten_episodes(name)[1],
    )
    state, expected = sampler.init(60, 1), {}
    for index, ts in enumerate(steps):
        level, ended = ts.info["level"][:1], ts.done.all(axis=0)[:1]
        state = sampler.update(
            state, level, ts.info["episode_return"][:, :1] + index, ts.info["episode_length"][:1], ended
        )
        if ended:
            expected[int(level[0])] = ts.info["episode_return"][0, 0] + index
    assert len(expected) == 10
    assert np.flatnonzero(state.seen).tolist() == sorted(expected)
    np.testing.assert_allclose(np.asarray(state.scores)[list(expected)], list(expected.values()), 1e-6)


@dataclass(frozen=True)
class Counting(jaxenv.Policy):
    """Plays at random, and remembers how many steps it has played."""

    game: jaxenv.Environment

    def init(self, key):
        return jnp.int32(0)

    def act(self, params, memory, key, view):
        return sampling.sample_for_one(self.game, key, view.action_mask), memory + 1


@cache
def mixed_batch(name):
    """Episodes in which the first seat is a recurrent policy's, among others of self-play."""
    game = GAMES[name]
    callers = [CALLER] * game.num_players
    return jaxenv.Batch(jaxenv.Opponents(game, Counting(game), lineups=[callers, [0, *callers[1:]]]), SLOTS)


@with_teams
def test_when_a_bot_game_ends_a_running_self_play_game_is_untouched(name):
    batch = mixed_batch(name)
    state, ts = batch.reset(KEY)
    has_bot, action = np.asarray(state.game.lineup == 1), batch.sample_action(KEY, ts)
    assert 0 < has_bot.sum() < SLOTS
    (after, ts), (untouched, _) = batch.step(about_to_end(state, has_bot), action), batch.step(state, action)
    np.testing.assert_array_equal(ts.done.all(axis=0), has_bot)
    assert_trees_equal(slots(after.game, ~has_bot), slots(untouched.game, ~has_bot))


@every_game
def test_a_policys_memory_holds_nothing_of_the_episode_before(name):
    states = play(mixed_batch(name), 3 * LIMIT)[0]
    for state in states:
        (memory,), has_bot = jax.tree.leaves(state.game.memories), state.game.lineup == 1
        np.testing.assert_array_equal(memory[has_bot, 0], state.episode_length[has_bot])
    assert states[LIMIT].game.lineup.any()


@every_game
def test_seed_0_repeats_and_a_snapshot_replays_100_steps_with_bots_and_levels(name):
    batch = mixed_batch(name)
    states, steps = play(batch, 3 * LIMIT)
    assert fingerprint(steps) == fingerprint(play(batch, 3 * LIMIT)[1])
    assert fingerprint(steps) != fingerprint(play(batch, 3 * LIMIT, key=jax.random.key(1))[1])
    snapshot = states[3], steps[3]
    assert fingerprint(play(batch, 100, snapshot)) == fingerprint(
        play(batch, 100, jax.tree.map(np.copy, snapshot))
    )


def test_last_obs_must_be_the_batchs_own():
    batch = batch_of("drive")
    state, ts = batch.reset(KEY)
    with pytest.raises(
        ValueError, match=r"last_obs must be this batch's obs, float32\[4, 6, 280\], not float16"
    ):
        batch.step(state, batch.sample_action(KEY, ts), last_obs=ts.obs.astype(np.float16))
