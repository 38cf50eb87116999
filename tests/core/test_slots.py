import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxenv.kit import CellList, across_slots, rarely, update_slots
from tests.helpers import assert_trees_equal


def add_if(flag, value, own, common):
    return rarely(flag, lambda value, own, common: value + own * common, value, own, common, one_in=4)


in_slots = jax.vmap(add_if, (0, 0, 0, None))


@given(arrays(bool, (3, 10)))
def test_rarely_equals_a_select_alone_and_under_one_or_two_vmaps(flags):
    values = np.arange(30).reshape(3, 10)
    expected = np.where(flags, values + 7 * (values + 1), values)
    assert jax.jit(add_if)(flags[0, 0], 0, 1, 7) == expected[0, 0]
    assert (jax.jit(in_slots)(flags[0], values[0], values[0] + 1, 7) == expected[0]).all()
    assert (in_seeds(flags, values, values + 1, 7) == expected).all()


in_seeds = jax.jit(jax.vmap(in_slots, (0, 0, 0, None)))


@jax.jit
def listed(first, second, start):
    cells = CellList.of(first, second)
    return cells.length, jnp.stack(cells.chunk(start, 16, num_masks=2))


@given(arrays(bool, (2, 70)), st.integers(0, 140))
def test_a_cell_list_holds_the_true_entries_in_order(masks, start):
    length, (mask, cell, present) = jax.device_get(listed(*masks, start))
    assert length == masks.sum()
    assert (
        np.stack([mask, cell], axis=1)[present == 1].tolist()
        == np.argwhere(masks)[start : start + 16].tolist()
    )


def scaled_with_slot_count(own, shared):
    return own * shared, jnp.full(len(own), len(own))


def test_across_slots_sees_every_slot_of_every_vmap_unless_what_is_shared_differs():
    def one(own, shared):
        return across_slots(scaled_with_slot_count, own, shared)

    values, slots = np.arange(6).reshape(2, 3), jax.vmap(one, (0, None))
    assert one(jnp.int32(4), 2) == (8, 1)
    assert_trees_equal(jax.vmap(slots, (0, None))(values, 2), (2 * values, np.full((2, 3), 6)))
    assert_trees_equal(jax.vmap(slots)(values, np.array([2, 5])), (values * [[2], [5]], np.full((2, 3), 3)))


@pytest.mark.parametrize(
    "call",
    [
        lambda: update_slots(jnp.ones(4, bool), lambda rows, _: rows, {"short": jnp.zeros(3)}, 2),
        lambda: rarely(jnp.ones(2, bool), lambda value: value, jnp.zeros(2), accelerator_one_in=1),
        lambda: CellList.of(jnp.ones(40, bool), jnp.ones(8, bool)),
    ],
    ids=["too few rows", "a flag for each player", "masks of two lengths"],
)
def test_shapes_that_would_give_a_wrong_result_are_refused(call):
    with pytest.raises(AssertionError, match="Chex"):
        call()
