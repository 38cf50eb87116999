"""CoacAI and Mayari. tests/conformance has the recorded games."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

import jaxenv
from jaxenv.games.microrts.bots.competition import draws
from jaxenv.games.microrts.bots.competition.paths import flooded
from jaxenv.games.microrts.bots.competition.situation import Situation
from jaxenv.games.microrts.bots.scene import Scene
from jaxenv.kit import code_path
from tests.conformance.microrts_recorded_games import COMPETITION_BOTS, read_games, replay_and_compare
from tests.helpers import KEY


def situation_of(age, impl="jax"):
    zero = np.int32(0)
    scene = Scene(np.zeros(age.shape, np.uint32), np.zeros(age.shape, np.uint32), age, None, zero, zero, zero)
    return Situation(scene, np.array(age.shape[::-1], np.int32), zero, zero, impl)


@pytest.mark.parametrize("name", COMPETITION_BOTS.values())
@pytest.mark.parametrize(
    ("options", "message"),
    [({"fog": "stale"}, "under fog"), ({"fog": "sound"}, "under fog"), ({"unit_table": 2}, "unit_table=1")],
)
def test_a_game_that_the_original_cannot_play_is_refused(name, options, message):
    game = jaxenv.make("microrts", map="basesWorkers4x4", **options)
    assert name not in game.bots
    with pytest.raises(ValueError, match=message):
        jaxenv.Opponents(jaxenv.FrameSkip(game), name)
    seated = jaxenv.Opponents(game, jaxenv.make("microrts", map="basesWorkers4x4").bot(name))
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(seated.reset, KEY)


@pytest.mark.long
@pytest.mark.parametrize("impl", ["jax", "warp"])
def test_the_originals_games_on_random_maps_are_reproduced_on_an_accelerators_path(impl):
    games = read_games(Path(__file__).with_name("recordings") / "competition_bots.jsonl.gz")
    with code_path(accelerator=True):
        replay_and_compare(games, COMPETITION_BOTS, impl=impl)


@pytest.mark.parametrize(
    ("accelerator", "width"),
    [(False, 9), (False, 70), (True, 33)],
    ids=["one_word", "three_words", "accelerator"],
)
def test_a_flood_reaches_what_a_breadth_first_search_does(accelerator, width):
    rng = np.random.default_rng(0)
    start, passable, stop_at = (rng.random((40, 6, width)) < share for share in (0.01, 0.75, 0.005))
    most_steps = rng.integers(0, 50, 40).astype(np.int32)

    def flood(start, passable, stop_at, most_steps):
        situation = situation_of(np.zeros(start.shape, np.int32))
        return flooded(situation, start, passable, stop_at=stop_at, most_steps=most_steps)

    with code_path(accelerator=accelerator):
        ours = jax.jit(jax.vmap(flood))(start, passable, stop_at, most_steps)
    for slot, reached in enumerate(start):
        for _ in range(most_steps[slot]):
            if not (reached & stop_at[slot]).any():
                reached = reached | (ndimage.binary_dilation(reached) & passable[slot])
        np.testing.assert_array_equal(ours[slot], reached)


def test_each_cells_nearest_unit_is_the_oldest_of_the_nearest():
    rng = np.random.default_rng(0)
    age, among = rng.permutation(35).reshape(5, 7).astype(np.int32), rng.random((5, 7)) < 0.2
    nearest = situation_of(age).nearest_to_each(jnp.asarray(among))
    for y, x in np.ndindex(5, 7):
        distance, _, cell = min(
            (abs(v - y) + abs(u - x), age[v, u], 7 * v + u) for v, u in np.argwhere(among)
        )
        assert (nearest.cost[y, x], nearest.cell[y, x]) == (distance, cell)
    assert (situation_of(age).nearest_to_each(jnp.zeros((5, 7), bool)).cell == -1).all()


@pytest.mark.parametrize(
    ("allowed", "uniform", "clockwise"),
    [
        ([1, 1, 0, 0], [1 / 2, 1 / 2, 0, 0], [3 / 4, 1 / 4, 0, 0]),
        ([1, 0, 1, 1], [1 / 3, 0, 1 / 3, 1 / 3], [1 / 4, 0, 1 / 2, 1 / 4]),
    ],
)
def test_random_steps_have_the_originals_chances(allowed, uniform, clockwise):
    shape, allowed = (100, 100), np.array(allowed, bool)
    situation = situation_of(np.zeros(shape, np.int32)).replace(draws=draws.make_draws(KEY, shape, None))

    def steps(cell):
        kinds = draws.RANDOM_STEP, draws.CLOSING_STEP
        mayaris = [draws.uniform_direction(situation, kind, cell, allowed) for kind in kinds]
        return *mayaris, draws.clockwise_direction(situation, cell, allowed)

    random, closing, coacs = jax.jit(jax.vmap(steps))(np.arange(10_000))
    for drawn, chances in ((random, uniform), (closing, uniform), (coacs, clockwise)):
        np.testing.assert_allclose(np.bincount(drawn, minlength=4) / 10_000, chances, atol=0.02)
    assert np.mean(random == closing) == pytest.approx(max(uniform), abs=0.02)  # so they are independent
