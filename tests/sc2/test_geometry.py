import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxenv.games.sc2.state.geometry import cheapest, over_rows
from jaxenv.kit import code_path


@pytest.mark.parametrize("accelerator", [False, True])
@pytest.mark.parametrize("rows", [3, 8, 21])
def test_each_code_paths_way_of_going_over_pairs_agrees_with_numpy(accelerator, rows):
    generator = np.random.default_rng(rows)
    places = generator.permuted(np.tile(np.arange(rows, dtype=np.float32), (4, 1)), axis=1)
    used = np.arange(rows) < np.array([1, 2, rows // 2, rows])[:, None]
    movers = np.array([0.25, 5.25, 30.25], np.float32)

    def in_slot(used, places):
        total = over_rows(lambda used, x: used * abs(x - movers), jnp.add, 0, used, places)
        return total, cheapest(lambda x: abs(x - movers), used, places)

    with code_path(accelerator=accelerator):
        total, nearest = jax.jit(jax.vmap(in_slot))(used, places)
    distance = abs(places[..., None] - movers)
    np.testing.assert_array_equal(total, (distance * used[..., None]).sum(axis=1))
    np.testing.assert_array_equal(nearest, np.where(used[..., None], distance, np.inf).argmin(axis=1))
