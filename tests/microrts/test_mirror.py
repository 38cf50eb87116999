"""What a learner may rely on: the mirror, the components that are read, and who has a choice."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.core import sampling
from jaxenv.games.microrts import UnitType
from tests.helpers import KEY, assert_trees_equal

pytestmark = pytest.mark.slow

GAME = jaxenv.make("microrts", map="basesWorkers8x8")


@pytest.fixture(scope="module")
def states():
    """Positions from all stages of games with ranged units, buildings and fights."""
    env = jaxenv.Opponents(GAME, ["random_biased", "ranged_rush"], lineups=[[0, 1], [1, 0]])
    batch = jaxenv.Batch(env, 4)

    def step(carry, key):
        state, ts = batch.step(carry[0], batch.sample_action(key, carry[1]))
        return (state, ts), state.game.inner

    played = jax.lax.scan(step, batch.reset(KEY), jax.random.split(KEY, 900))[1]
    return jax.tree.map(lambda leaf: np.asarray(leaf)[::3].reshape(-1, *leaf.shape[2:]), played)


@pytest.mark.parametrize("observation", ["planes", "compact", "rich", "compact_rich"])
def test_through_the_mirror_the_second_player_sees_what_the_first_does(observation):
    env = dataclasses.replace(GAME, observation=observation)
    mirror, (state, ts) = env.mirror, env.reset(KEY)
    busy = 0
    # The players are too far apart to meet in this time, so the game stays symmetric.
    for key in jax.random.split(KEY, 45):
        first, second = (jax.tree.map(lambda leaf, i=i: leaf[i], (ts.obs, ts.action_mask)) for i in range(2))
        seen = jax.tree.map(np.array, (mirror.observation(second[0]), mirror.action_mask(second[1])))
        assert_trees_equal(seen, first)
        action = env.sample_action(key, ts)[0]
        state, ts = env.step(key, state, np.stack([action, mirror.action(action)]))
        busy += int(state.orders.any())
    assert busy > 30


@pytest.mark.slow
def test_a_turned_mask_allows_the_turned_actions_and_is_the_same_when_packed(states):
    compact, mirror = dataclasses.replace(GAME, observation="compact"), GAME.mirror
    mask, packed = (jax.jit(env.action_mask_batch)(states, env.params) for env in (GAME, compact))
    turned = np.asarray(mirror.action_mask(mask))
    np.testing.assert_array_equal(compact.expand_mask(mirror.action_mask(packed)), turned)
    assert turned[..., 29:].any(axis=(0, 1, 2, 3)).sum() > 4, "some targets are out of a worker's reach"

    action = sampling.sample_batch(GAME, jax.random.split(KEY, mask.shape[1]), mask)
    first_columns = np.cumsum([0, *GAME.action_spec.sizes[:-1]])
    allowed = np.take_along_axis(np.asarray(mask), action + first_columns, -1)
    still_allowed = np.take_along_axis(turned, mirror.action(action) + first_columns, -1)
    np.testing.assert_array_equal(still_allowed, np.flip(allowed, (-3, -2)))


def test_the_game_reads_only_the_components_that_its_spec_names(states):
    keys = jax.random.split(KEY, len(states.steps))
    action = np.asarray(
        sampling.sample_batch(GAME, keys, jax.jit(GAME.action_mask_batch)(states, GAME.params))
    )
    noise = np.random.default_rng(0).integers(0, GAME.action_spec.sizes, action.shape, np.int32)
    advance = jax.jit(jax.vmap(GAME.advance, (0, 0, 1)))
    scrambled = np.where(GAME.action_spec.reads[action[..., 0]], action, noise)
    assert_trees_equal(advance(keys, states, scrambled), advance(keys, states, action))


def test_a_player_without_a_choice_may_only_wait(states):
    # Bots seldom leave a building idle, so stop them all, with stocks on both sides of each price.
    is_building = np.isin(states.unit_type, (UnitType.BASE, UnitType.BARRACKS))
    states = states.replace(orders=np.where(is_building, 0, states.orders), stock=states.stock % 3)
    may_act = np.asarray(jax.jit(GAME.action_mask_batch)(states, GAME.params))[..., 1:6].any(axis=(2, 3, 4)).T
    has_choice, is_asked = jax.vmap(GAME.has_choice)(states), jax.vmap(GAME.needs_action)(states)
    assert not (may_act & ~has_choice).any()
    assert (is_asked & ~has_choice).sum() > 50
