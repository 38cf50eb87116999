"""Whole games: recordings of the original, and what must hold under any play."""

import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxenv
from jaxenv.games.microrts import ActionType, Level, UnitType
from jaxenv.games.microrts.rules.orders import cost_of
from jaxenv.games.microrts.state import geometry, words
from tests.conformance.microrts_trace import replay_and_compare
from tests.helpers import KEY, assert_trees_equal, rollout, slots
from tests.marks import long_case
from tests.microrts.positions import Game, level_of

RECORDINGS = Path(__file__).with_name("recordings")


@pytest.mark.parametrize(
    "name",
    [
        "legal",
        "crowded_illegal",
        # Each of these needs a program of its own.
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("fog_illegal", "order_lists", "table_2")),
    ],
)
def test_a_recording_of_the_original_replays_exactly(name):
    replay_and_compare(RECORDINGS / f"{name}.npz")


@pytest.mark.parametrize("name", [long_case("crowded_illegal"), "fog_illegal"])
@pytest.mark.slow
def test_padding_never_changes_a_game(name):
    replay_and_compare(RECORDINGS / f"{name}.npz", pad_to=(11, 7))


@pytest.mark.parametrize("field", ["units", "resources", "obs", "mask", "raw_rewards"])
def test_the_comparison_notices_one_changed_entry(field, tmp_path):
    trace = dict(np.load(RECORDINGS / "legal.npz"))
    trace[field].reshape(-1)[-1] ^= 1 if field != "mask" else 128
    np.savez(tmp_path / "changed.npz", **trace)
    with pytest.raises(AssertionError, match="recorded"):
        replay_and_compare(tmp_path / "changed.npz")


@settings(max_examples=15)
@given(
    rows=st.lists(st.text("....#$bkwwlhrBKWWLHR", min_size=6, max_size=6), min_size=2, max_size=6),
    stock=st.tuples(st.integers(0, 12), st.integers(0, 12)),
    cancel=st.booleans(),
    seed=st.integers(0, 2**16),
)
def test_invariants_hold_under_legal_and_illegal_play(rows, stock, cancel, seed):
    game, rng = Game("/".join([*rows, "b....B"]), stock, pile=2, cancel=cancel), np.random.default_rng(seed)
    table = game.env.table
    for tick in range(70):
        before = game.state
        legal = game.env.sample_action(jax.random.key(seed + tick), game.ts)
        state = game.step(
            np.where(rng.random((2, 8, 8, 1)) < 0.1, rng.integers(-1, 8, legal.shape, np.int32), legal)
        ).state
        present = state.unit_type >= 0
        assert (state.walls == before.walls).all()
        assert (state.hp[present] > 0).all()
        assert not state.orders[state.owner < 0].any()
        assert len(set(state.age[present])) == present.sum()

        y, x = np.nonzero(words.claims_cell(state.orders))
        dx, dy = geometry.step_of(words.DIRECTION.get(state.orders[y, x]))
        assert len({*zip(x + dx, y + dy, strict=True)}) == len(x), "two orders claim one cell"
        assert not state.units[y + dy, x + dx].any(), "a claimed cell is taken"
        committed = np.asarray(jax.jit(cost_of, static_argnums=0)(table, state.orders))
        assert all(committed[state.owner == player].sum() <= state.stock[player] for player in range(2))

        born = present & (state.age >= before.next_age)
        spent = np.take(table.cost, state.unit_type[born]).sum()
        lost = before.carried[
            (before.unit_type == UnitType.WORKER) & ~np.isin(before.age, state.age[present])
        ].sum()
        change = state.stock.sum() + state.carried.sum() + spent - before.stock.sum() - before.carried.sum()
        assert -lost - (before.action_type == ActionType.HARVEST).sum() <= change <= 0, (
            "resources appeared or vanished"
        )


@pytest.fixture(scope="module")
def batch():
    maps = ["basesWorkers4x4", level_of("wW...."), "basesWorkers8x8"]
    return jaxenv.Batch(jaxenv.make("microrts", map=maps, observation="compact", max_steps=60), 6)


def test_maps_of_different_sizes_share_a_batch_and_change_only_at_an_end(batch):
    _, ts = rollout(batch, 200)
    floor = 64 - batch.env.expand_observation(ts.obs[:, 0])[..., 28].sum(axis=(2, 3))
    assert (floor[:-1] == np.array([16, 6, 64])[ts.info["level"][1:]]).all()
    assert ts.terminated.any()
    assert set(ts.info["episode_length"][ts.truncated[:, 0]]) == {60}
    assert (ts.first == ts.done).all()


def test_a_snapshot_replays_the_same_steps(batch):
    state, _ = rollout(batch, 200)
    start = batch.reset_where(state, np.zeros(6, bool))
    assert_trees_equal(rollout(batch, 200, start), rollout(batch, 200, pickle.loads(pickle.dumps(start))))


@pytest.mark.slow
def test_a_slot_is_the_same_in_a_larger_batch_on_two_devices(batch):
    state, ts = rollout(batch, 200)
    larger_state, larger_ts = rollout(jaxenv.Batch(batch.env, 70, devices=jax.devices("cpu")[:2]), 200)
    assert_trees_equal(state.game, slots(larger_state.game, slice(6)))
    assert_trees_equal(ts, jax.tree.map(lambda large, small: large[*map(slice, small.shape)], larger_ts, ts))


def test_a_position_in_play_becomes_a_map(batch):
    state, _ = batch.reset(KEY, level_ids=2)
    position = slots(rollout(batch, 200, batch.reset_where(state, np.zeros(6, bool)))[0].game, 0)
    assert position.orders.any()
    env = jaxenv.make("microrts", map=Level.from_state(position))
    start = jax.jit(env.begin)(KEY, 0)
    assert (start.units == position.units).all()
    assert (start.stock == position.stock).all()
    assert (start.time, start.orders.any()) == (0, False)


def test_slot_5_renders_straight_after_reset(batch):
    state, _ = batch.reset(KEY, level_ids=[0, 0, 0, 0, 0, 2])
    frame = batch.render(state, 5)
    assert (frame.dtype, frame.shape) == (np.uint8, (544, 512, 3))
    assert (frame != batch.render(state, 0)).any()
    with pytest.raises(ValueError, match=r"batch\.render"):
        batch.env.render(state.game)
