import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxenv
from jaxenv import Batch, Carry, Transition, wrappers
from jaxenv.core.last_obs import Observed, reads_last_obs
from tests.helpers import KEY, assert_trees_equal
from tests.toys import Blanks, Drift, Fuses, LeavesStaleRows

SLOTS, STEPS = 4, 6
BATCH = Batch(Blanks(), SLOTS)
WEIGHTS = {"gain": np.int32(3)}
AXES = {"seen": 1, "rows": 0, "calls": None}


def recurrent(weights, memory, key, ts):
    """Its action depends on each of its inputs, and its memory has each kind of leaf."""
    seen = jnp.where(ts.first, 0, memory["seen"]) + (ts.obs["fuse"] > 0) + ts.active
    action = (weights["gain"] * seen + jax.random.randint(key, seen.shape, 0, 4)) % 4
    memory = {"seen": seen, "rows": seen.T, "calls": memory["calls"] + 1}
    return action, memory, {"value": 2 * seen}


def started(batch, key=KEY):
    memory = {"seen": np.zeros((2, SLOTS), np.int32), "rows": np.zeros((SLOTS, 2), np.int32), "calls": 0}
    return Carry(*batch.reset(key), memory)


def critic(obs, global_obs, args):
    return obs["total"] + args.weights["gain"] * args.memory["seen"] + args.memory["calls"]


def critic_by_hand(obs, global_obs, bias):
    return obs["total"] + bias


def by_hand(batch, start, keys, params=None):
    (state, ts, memory), steps = start, []
    for key in keys:
        action, memory, extras = recurrent(WEIGHTS, memory, key, ts)
        seen, bias = ts, WEIGHTS["gain"] * memory["seen"] + memory["calls"]
        state, ts = batch.step(state, action, on_end=critic_by_hand, end_args=bias, params=params)
        before = seen.obs, seen.action_mask, seen.active, seen.first
        steps.append(
            Transition(*before, action, extras, ts.reward, ts.terminated, ts.truncated, ts.done, ts.info)
        )
    last = ts.replace(info={name: each for name, each in ts.info.items() if name != "final"})
    return Carry(state, last, memory), jax.tree.map(lambda *leaves: np.stack(leaves), *steps)


def play(batch, start, key=KEY, **options):
    usual = {"weights": WEIGHTS, "on_end": critic, "memory_axes": AXES}
    return batch.rollout(key, recurrent, start, STEPS, **(usual | options))


def assert_trees_close(first, second):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-5, 1e-5), first, second)


@pytest.mark.parametrize(
    "batch",
    [
        BATCH,
        Batch(Fuses(levels=Blanks.levels), SLOTS, auto_reset=False),
        Batch(Blanks(), SLOTS, devices=jax.devices()),
        wrappers.NormalizeReward(BATCH),
        wrappers.NormalizeReward(wrappers.NormalizeObservation(BATCH)),
    ],
    ids=["over_last_obs", "frozen", "devices", "rewards", "observations"],
)
def test_two_rollouts_play_as_the_same_steps_by_hand(batch):
    found = expected = started(batch)
    finals = 0
    for key in jax.random.split(KEY):
        found, steps = play(batch, found, key)
        expected, expected_steps = by_hand(batch, expected, jax.random.split(key, STEPS))
        assert_trees_close((found, steps), (expected, expected_steps))
        finals += np.count_nonzero(steps.info["final"])
    assert finals


def test_a_reward_lies_beside_the_action_and_the_observation_that_led_to_it():
    steps = play(BATCH, started(BATCH))[1]
    np.testing.assert_array_equal(steps.reward, steps.active * (1 + steps.action))
    np.testing.assert_array_equal(steps.obs["step"][:, 0] + 1, steps.info["episode_length"])
    np.testing.assert_array_equal(steps.first[1:, 0], steps.done[:-1].all(axis=1))


def test_the_start_stays_valid_and_params_reach_the_game():
    start, short = started(BATCH), BATCH.params.replace(max_steps=1)
    first = play(BATCH, start)
    assert play(BATCH, start, params=short)[1].done.all()
    assert not first[1].done.all()
    assert_trees_equal(play(BATCH, start), first)


@pytest.mark.parametrize("devices", [None, jax.devices()], ids=["one", "two"])
def test_going_on_with_new_weights_and_params_compiles_nothing(devices, caplog):
    batch = Batch(Blanks(), SLOTS, devices=devices)
    carry, steps = play(batch, started(batch))
    weights = {"gain": np.int32(2)}
    params = jax.tree.map(lambda leaf: leaf + 1, batch.params)
    with jax.log_compiles():
        later = play(batch, carry, weights=weights, params=params)[1]
    assert not re.search(r"Compiling \S*run\b", caplog.text)
    assert (later.action != steps.action).any()


def test_the_memorys_env_axis_is_stated_and_not_guessed():
    batch = Batch(Fuses(levels=((1, 1),)), 2)  # as many slots as players
    memory = np.int32([[1, 2], [3, 4]])

    def idle(weights, memory, key, ts):
        return jnp.zeros((2, 2), int), memory, None

    def own_memory(obs, global_obs, args):
        return jaxenv.Shared(args.memory)

    def finals(axis):
        start = Carry(*batch.reset(KEY), memory)
        return batch.rollout(KEY, idle, start, 1, on_end=own_memory, memory_axes=axis)[1].info["final"][0]

    assert finals(0).tolist() == memory.tolist()
    assert finals(1).tolist() == memory.T.tolist()
    assert finals(None).tolist() == [memory.tolist()] * 2
    with pytest.raises(ValueError, match=r"shape \(4, 2\), so its axis 1 is not .* memory_axes"):
        play(BATCH, started(BATCH), memory_axes=1)


def test_keep_takes_names_or_a_function():
    start = started(BATCH)
    whole = play(BATCH, start)[1]
    named = play(BATCH, start, keep=["reward", "extras"])[1]
    assert [name for name, each in named._asdict().items() if each is not None] == ["extras", "reward"]
    assert_trees_equal((named.reward, named.extras), (whole.reward, whole.extras))
    kept = play(BATCH, start, keep=lambda step: step.obs["fuse"][0] + step.done[0])[1]
    np.testing.assert_array_equal(kept, whole.obs["fuse"][:, 0] + whole.done[:, 0])


def test_it_runs_inside_jit_scan_and_vmap():
    def twice(key):
        return jax.lax.scan(
            lambda carry, key: play(BATCH, carry, key), started(BATCH, key), jnp.stack([key] * 2)
        )

    seeds = jax.random.split(KEY, 2)
    ends, steps = jax.jit(jax.vmap(twice))(seeds)
    for index, seed in enumerate(seeds):
        expected = play(BATCH, play(BATCH, started(BATCH, seed), seed)[0], seed)
        assert_trees_equal(jaxenv.kit.trees.index(ends, index), expected[0])
        assert_trees_equal(jaxenv.kit.trees.index(steps, (index, 1)), expected[1])


def test_it_runs_inside_the_users_own_shard_map():
    def rewards(keys):
        return play(BATCH, started(BATCH, keys[0]), keys[0])[1].reward[None]

    split, seeds = PartitionSpec("d"), jax.random.split(KEY, 2)
    sharded = jax.shard_map(
        rewards, mesh=Mesh(np.array(jax.devices()), ("d",)), in_specs=split, out_specs=split
    )
    np.testing.assert_array_equal(jax.jit(sharded)(seeds)[1], rewards(seeds[1:])[0])


def test_gradients_reach_the_weights_through_the_game():
    batch = Batch(Drift(), 2)

    def push(weight, memory, key, ts):
        return {"push": jnp.full((3, 2, 2), weight), "gears": jnp.zeros((3, 2, 2), int)}, memory, None

    def total(weight):
        return batch.rollout(KEY, push, batch.reset(KEY), 2, weights=weight)[1].reward.sum()

    # Six players are paid their place, which is one push from the start and then two.
    assert jax.grad(total)(0.1) == pytest.approx(6 * (1 + 2) * 0.4)


def test_no_steps_give_the_start_back():
    start = started(BATCH)
    end, steps = BATCH.rollout(KEY, recurrent, start, 0, weights=WEIGHTS, memory_axes=AXES)
    assert_trees_equal(end, start)
    assert steps.reward.shape == (0, 2, SLOTS)


ACTION = np.zeros((2, SLOTS), np.int32)


@pytest.mark.parametrize(
    ("result", "error", "message"),
    [
        (ACTION, TypeError, r"must return \(action, memory, extras\).* not int32\[2, 4\]"),
        ((ACTION, None), TypeError, "not 2 values"),
        ((ACTION, ACTION, None), TypeError, r"form that it got, None, not int32\[2, 4\]"),
        ((ACTION.T, None, None), ValueError, r"action must have shape \(2, 4\)"),
        ((ACTION * 1.0, None, None), TypeError, "action must have integer dtype"),
    ],
)
def test_a_policy_that_returns_the_wrong_thing_is_told_so(result, error, message):
    with pytest.raises(error, match=message):
        BATCH.rollout(KEY, lambda *_: result, BATCH.reset(KEY), 1)


def test_wrong_arguments_are_named():
    start = started(BATCH)
    with pytest.raises(ValueError, match="Did you mean 'reward'"):
        play(BATCH, start, keep=["rewards"])
    with pytest.raises(TypeError, match=r"start must be \(state, timestep\)"):
        play(BATCH, start.state)
    with pytest.raises(TypeError, match="through Opponents"):
        BATCH.rollout(KEY, BATCH.env.bot("random"), start, 1)
    with pytest.raises(ValueError, match="num_steps must be an integer"):
        BATCH.rollout(KEY, recurrent, start, 2.5)


@pytest.mark.parametrize(
    ("env", "reads"),
    [
        (Fuses(), False),
        (Blanks(), True),
        (jaxenv.SkipToDecision(jaxenv.Opponents(Blanks(), "random")), True),
        (wrappers.StickyActions(wrappers.ClipReward(wrappers.TeamReward(Blanks()))), True),
        (wrappers.FrameStack(Blanks()), False),
        (wrappers.Flatten(Blanks()), False),
    ],
)
def test_wrappers_hand_the_last_obs_on_unless_they_change_observations(env, reads):
    def check():
        state, ts = Batch(env, SLOTS).reset(KEY)
        assert reads_last_obs(env, Observed(state.game, ts.obs), env.params) == reads

    jax.eval_shape(check)


def test_the_reward_normalizer_hands_the_last_obs_on():
    """Stale rows show that it did."""
    batch = wrappers.NormalizeReward(Batch(LeavesStaleRows(levels=((1, 4),)), SLOTS))
    state, ts = start = batch.reset(KEY)
    for _ in range(2):
        state, ts = batch.step(state, ACTION, last_obs=ts.obs)
    end = batch.rollout(KEY, lambda *_: (ACTION, None, None), start, 2)[0]
    assert ts.obs["fuse"][0].all()
    assert end.timestep.obs["fuse"][0].all()
