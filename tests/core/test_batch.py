import dataclasses
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, samplers
from tests.helpers import KEY, assert_trees_equal, rollout, slots
from tests.toys import NEVER, TOYS, Dot, Fuses, random_point

# Level i ends after i + 1 steps.
STAIRS = Fuses(levels=((1, 1), (2, 2), (3, 1), (4, 2)))
ENDLESS = Fuses(levels=((NEVER, NEVER),), max_steps=7)


def noop(batch):
    return np.zeros((batch.env.num_players, batch.num_envs), np.int32)


def test_the_ending_step_mixes_the_old_episode_and_the_new():
    batch = Batch(Fuses(levels=((2, 3), (5, 0))), 1, sampler=samplers.Cyclic())
    ts = slots(rollout(batch, 4)[1], 2)
    old = ts.terminated, ts.truncated, ts.done, ts.reward > 0
    assert [leaf[:, 0].tolist() for leaf in old] == [[0, 1], [0, 0], [1, 1], [0, 1]]
    assert (ts.info["level"], ts.info["episode_length"]) == (0, 3)
    new = ts.obs["step"], ts.obs["fuse"], ts.active, ts.first
    assert [leaf[:, 0].tolist() for leaf in new] == [[0, 0], [5, 0], [1, 0], [1, 1]]
    assert ts.action_mask[0, 0].tolist() == [0, 1, 1, 1]


def test_a_limit_of_7_gives_7_steps_after_a_reset_in_mid_episode():
    batch = Batch(ENDLESS, 1)
    state, _ = rollout(batch, 4)
    _, ts = rollout(batch, 22, batch.reset_where(state, [True]))
    assert np.flatnonzero(ts.truncated[:, 0, 0]).tolist() == [6, 13, 20]
    assert ts.info["episode_length"][[6, 13, 20], 0].tolist() == [7, 7, 7]
    assert not ts.terminated.any()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("ending", [[], [3], [0, 2, 5, 6, 8], list(range(9))])
def test_each_slot_that_ends_gets_its_own_start_and_no_other_changes(lazy, ending):
    env = LazyStairs() if lazy else STAIRS
    ends = np.isin(np.arange(9), ending)
    state, _ = Batch(env, 9).reset(KEY, level_ids=np.where(ends, 0, 3))
    after, ts = Batch(env, 9).step(state, noop(Batch(env, 9)))
    without_reset, _ = Batch(env, 9, auto_reset=False).step(state, noop(Batch(env, 9)))
    assert (ts.first[0] == ends).all()
    assert_trees_equal(*(slots(each.replace(sampler=None), ~ends) for each in (after, without_reset)))
    assert len({*after.game.luck.tolist(), *state.game.luck.tolist()}) == 9 + len(ending)


@dataclasses.dataclass(frozen=True)
class LazyStairs(Fuses):
    levels: tuple = STAIRS.levels
    lazy_start = True


def test_lazy_starts_equal_masked_ones():
    assert_trees_equal(rollout(Batch(LazyStairs(), 9, reset_chunk=2), 12), rollout(Batch(STAIRS, 9), 12))


def test_ten_episodes_in_one_slot_have_ten_starts():
    _, ts = rollout(Batch(Fuses(levels=((1, 1),)), 1), 10)
    assert len(set(ts.obs["luck"][:, 0, 0])) == len(set(ts.info["noise"][:, 0])) == 10


def test_only_slots_that_end_pay_for_a_generated_level():
    made = []

    def counted(key):
        point = random_point(key)
        return jax.pure_callback(
            lambda point: made.append(point) or point, point, point, vmap_method="sequential"
        )

    batch = Batch(Dot(), 64, reset_chunk=1)
    params = batch.params.replace(levels=jaxenv.LevelGenerator(counted))
    _, ts = rollout(batch, 4, params=params)
    assert 0 < ts.done.sum() == len(made) - 64


def test_a_generated_level_is_known_by_its_id():
    state, ts = Batch(Dot(), 8).reset(KEY)
    assert len(set(ts.info["level"].tolist())) == 8
    assert (
        Dot().reset(jax.random.key(9), level=int(ts.info["level"][5]))[0].point.tolist()
        == state.game.point[5].tolist()
    )


def test_a_pool_is_stored_once():
    def state_bytes(num_levels):
        state, _ = jax.eval_shape(Batch(Fuses(levels=((3, 3),) * num_levels), 4096).reset, KEY)
        return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))

    assert state_bytes(1) == state_bytes(5000)


def test_without_auto_reset_the_games_that_were_started_are_the_ones_counted():
    batch = Batch(STAIRS, 100, sampler=samplers.Fixed(), auto_reset=False)
    _, ts = rollout(batch, 6)
    assert (ts.terminated.sum(axis=0) == 1).all()
    assert ts.info["episode_length"][-1].tolist() == [1, 2, 3, 4] * 25
    assert (ts.info["episode_return"][-1] == ts.reward.sum(axis=0)).all()
    assert not ts.first.any()


def test_reset_where_abandons_episodes_silently():
    batch = Batch(STAIRS, 3)
    state, _ = batch.reset(KEY, level_ids=3)
    state, before = batch.step(state, noop(batch))
    state, ts = batch.reset_where(state, np.array([False, True, False]), level_ids=[0, 2, 0])
    assert state.game.level.tolist() == [3, 2, 3]
    assert ts.first[0].tolist() == [False, True, False]
    assert not np.any([ts.reward, ts.terminated, ts.truncated, ts.done])
    assert ts.obs["step"][0].tolist() == [1, 0, 1]
    assert (ts.obs["luck"][::2] == before.obs["luck"][::2]).all()


def test_on_end_gets_the_final_observation_and_its_slice_of_the_arguments():
    batch = Batch(STAIRS, 3)
    state, _ = batch.reset(KEY, level_ids=[0, 3, 0])
    memory = {"per_player": jnp.arange(6.0).reshape(2, 3), "per_slot": jnp.array([10.0, 20.0, 30.0])}

    def value(obs, global_obs, args):
        return {
            "value": obs["total"] + args["per_player"],
            "central": global_obs["total"].sum() + args["per_slot"],
        }

    _, ts = batch.step(state, np.array([[1, 1, 2], [3, 1, 0]]), on_end=value, end_args=memory)
    assert ts.info["final"]["value"].tolist() == [[1, 0, 4], [6, 0, 5]]
    assert ts.info["final"]["central"].tolist() == [14, 0, 32]
    assert ts.obs["total"].tolist() == [[0, 1, 0], [0, 1, 0]]


def test_shared_says_that_an_argument_or_a_result_has_no_player_axis():
    batch = Batch(STAIRS, 2)  # as many slots as players
    state, _ = batch.reset(KEY, level_ids=0)
    table = jnp.array([[1, 2], [3, 4]])

    def both(obs, global_obs, args):
        return {"of_slot": jaxenv.Shared(args[0]), "of_players": args[1]}

    _, ts = batch.step(state, noop(batch), on_end=both, end_args=(jaxenv.Shared(table), table))
    assert ts.info["final"]["of_slot"].tolist() == ts.info["final"]["of_players"].tolist() == table.tolist()


def test_a_final_observation_keeps_the_layout_of_obs():
    # The shared leaf is as long as the player axis, so its shape alone cannot tell them apart.
    batch = Batch(STAIRS, 5)
    state, first = batch.reset(KEY, level_ids=0)
    _, ts = batch.step(state, noop(batch), on_end=jaxenv.final_observation)
    assert (ts.info["final"]["luck"] == first.obs["luck"]).all()
    assert ts.info["final"]["step"].tolist() == [[1] * 5] * 2
    assert "final" not in batch.step(state, noop(batch))[1].info


def test_on_end_runs_only_for_slots_that_end_and_only_once():
    calls = []

    def count(obs, global_obs, args):
        return jax.pure_callback(
            lambda step: calls.append(step) or step, obs["step"], obs["step"], vmap_method="sequential"
        )

    rollout(Batch(STAIRS, 8, sampler=samplers.Fixed(), auto_reset=False, reset_chunk=1), 6, on_end=count)
    assert sorted(int(step[0]) for step in calls) == [1, 1, 2, 2, 3, 3, 4, 4]


@pytest.mark.parametrize("name", TOYS)
def test_a_slot_plays_the_same_episodes_in_any_batch(name):
    (small, small_ts), (large, large_ts) = (rollout(Batch(TOYS[name], size), 25) for size in (4, 300))
    assert small_ts.first.sum() > 4
    tolerance = 1e-5 * (name == "drift")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b[:4], atol=tolerance), small.game, large.game)
    np.testing.assert_allclose(small_ts.reward, large_ts.reward[..., :4], atol=tolerance)


@pytest.mark.parametrize("key", [jax.random.PRNGKey(3), jax.random.key(3, impl="rbg")], ids=["raw", "rbg"])
def test_other_kinds_of_key_work(key):
    small, large = (Batch(STAIRS, size).reset(key)[0].game.luck for size in (2, 6))
    assert small.tolist() == large[:2].tolist()
    assert len(set(large.tolist())) == 6


def test_seed_0_repeats_and_differs_from_seed_1():
    batch = Batch(jaxenv.Opponents(STAIRS, "random", seat="any"), 4)
    first, again, other = (rollout(batch, 12, key=jax.random.key(seed))[1] for seed in (0, 0, 1))
    assert_trees_equal(first, again)
    assert (first.info["level"] != other.info["level"]).any()


def test_a_snapshot_replays_the_same_100_steps():
    batch = Batch(jaxenv.Opponents(STAIRS, "random"), 3, sampler=samplers.Prioritized())
    state, _ = rollout(batch, 100)
    start = batch.step(state, noop(batch))
    snapshot = pickle.dumps(jax.device_get(start))
    assert_trees_equal(rollout(batch, 100, start), rollout(batch, 100, pickle.loads(snapshot)))


def test_a_recurrent_policy_that_clears_on_first_forgets_the_previous_episode():
    def second_episode(initial_memory):
        batch = Batch(Fuses(), 1)
        (state, ts), memory, actions = batch.reset(KEY), initial_memory, []
        for step in range(6):
            memory = jnp.where(ts.first & (step > 0), 0, memory) + 1 + ts.obs["total"]
            state, ts = batch.step(state, memory % 4)
            actions.append(int(memory[0, 0]))
        return actions

    first, second = second_episode(0), second_episode(5)
    assert first[:3] != second[:3]
    assert first[3:] == second[3:] == first[:3]


def test_it_runs_under_vmap_over_seeds():
    batch = Batch(LazyStairs(), 5, sampler=samplers.Cyclic())

    def train(key):
        def step(state, _):
            state, ts = batch.step(state, noop(batch), on_end=jaxenv.final_observation)
            return state, ts

        return jax.lax.scan(step, batch.reset(key)[0], length=6)

    keys = jax.random.split(KEY, 3)
    assert_trees_equal(slots(jax.vmap(train)(keys), 2), jax.device_get(train(keys[2])))


def test_flattened_rewards_and_observations_agree_and_are_env_major():
    tags = np.arange(6).reshape(2, 3)
    flat = jaxenv.flatten_players({"reward": tags, "obs": np.tile(tags[..., None], 4)})
    assert flat["reward"].tolist() == flat["obs"][:, 3].tolist() == [0, 3, 1, 4, 2, 5]
    assert (jaxenv.unflatten_players(flat, 2)["reward"] == tags).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda batch, state: Batch(STAIRS, 0), "num_envs must be"),
        (lambda batch, state: Batch("microrts", 2), "needs an Environment"),
        (lambda batch, state: Batch(STAIRS, 2, sampler=samplers.Uniform), "must be an instance"),
        (lambda batch, state: Batch(STAIRS, 3, devices=jax.devices()[:1] * 2), "do not split evenly"),
        (lambda batch, state: batch.reset(KEY, level_ids=[0, 1]), "one id or 3"),
        (lambda batch, state: batch.reset(KEY, level_ids=[0, 1, 4]), "no level 4"),
        (lambda batch, state: batch.reset(7), "Expected a key"),
        (lambda batch, state: batch.reset_where(state, [0, 1, 2]), r"mask must be bool\[3\]"),
        (lambda batch, state: batch.step(state, noop(batch), params=ENDLESS.params), "reset with 4 levels"),
        (lambda batch, state: Batch(STAIRS, 2).reset_where(state, [True, True]), "has 3 slots"),
        (
            lambda batch, state: batch.step(state, noop(batch), end_args=np.zeros(3)),
            "only of use with on_end",
        ),
        (
            lambda b, state: b.step(state, noop(b), on_end=jaxenv.final_observation, end_args=np.zeros(7)),
            "end_args",
        ),
        (lambda batch, state: batch.render(state, 3), "slot must be"),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    batch = Batch(STAIRS, 3)
    with pytest.raises((ValueError, TypeError), match=message):
        call(batch, batch.reset(KEY)[0])
