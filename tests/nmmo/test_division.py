"""Quotients and their ties, which must not depend on how a device divides floats."""

from fractions import Fraction
from functools import partial
from itertools import pairwise

import jax
import numpy as np

import jaxenv
from jaxenv.games.nmmo import Scripted
from jaxenv.games.nmmo.bots.decisions import at_the_windows_edge
from jaxenv.games.nmmo.bots.shopping import best_value
from jaxenv.games.nmmo.config.constants import MAX_LEVEL, PRICES
from jaxenv.games.nmmo.rules.division import float_quotient
from tests.helpers import KEY
from tests.nmmo.worlds import OPTIONS


def test_a_heading_meets_the_windows_edge_at_the_nearest_tile():
    headings = np.mgrid[-64:65, -64:65].reshape(2, -1).T.astype(np.int32)
    found = np.asarray(jax.jit(jax.vmap(partial(at_the_windows_edge, 7)))(headings))
    longest = np.maximum(np.abs(headings).max(axis=1, keepdims=True), 1)
    assert np.abs(found - 7 * headings / longest).max() == 0.5
    # A half goes to the even tile, unless the rounding of the reciprocal has tipped it.
    edge_of = dict(zip(map(tuple, headings.tolist()), found.tolist(), strict=True))
    ties = [(1, 14), (3, 14), (-5, 14), (13, 14), (56, -52), (0, 0)]
    assert [edge_of[each] for each in ties] == [[0, 7], [2, 7], [-2, 7], [7, 7], [7, -7], [0, 0]]


def test_a_float_quotient_is_the_nearest_float():
    rng, whole = np.random.default_rng(0), np.arange(1, 40_000, dtype=np.float32)
    scattered = np.float32(rng.normal(size=(2, 50_000)) * 10 ** rng.uniform(-9, 9, (2, 50_000)))
    pairs = [scattered, (1, whole), (1, 1 / whole), (15, -whole), (7 * whole, whole), (0, whole)]
    dividends, divisors = np.concatenate([np.broadcast_arrays(*pair) for pair in pairs], 1, dtype=np.float32)
    np.testing.assert_array_equal(jax.jit(float_quotient)(dividends, divisors), dividends / divisors)
    assert jax.jit(float_quotient)(1, 0) == np.inf


def test_of_two_offers_the_better_value_wins_and_ties_fall_as_float32_products_do():
    offers = np.mgrid[-MAX_LEVEL : MAX_LEVEL + 1, 1 : PRICES + 1].reshape(2, -1).T.tolist()
    offers.sort(key=lambda offer: Fraction(*offer))
    pairs = [*pairwise(offers), *pairwise(reversed(offers))]
    gain, price = np.array(pairs, np.int32).transpose(2, 0, 1)
    chosen = jax.jit(jax.vmap(best_value))(gain, price.astype(np.int8), np.ones(gain.shape, bool))
    lead = np.array([Fraction(*second) - Fraction(*first) for first, second in pairs])
    np.testing.assert_array_equal(chosen[lead != 0], lead[lead != 0] > 0)
    np.testing.assert_array_equal(chosen, (np.float32(gain) * (1 / np.float32(price))).argmax(axis=1))
    assert (lead == 0).sum() > 1000


def test_no_rule_and_no_bot_divides_floats():
    game = jaxenv.make("nmmo", **OPTIONS, damage_formula="ratio", reward="score")
    bots = [Scripted(game, "mixture_team", mended) for mended in (True, False)]
    env = jaxenv.Opponents(game, bots)
    action = jax.tree.map(lambda spec: np.zeros(game.players, np.int32), env.action_spec)
    program = jax.jit(env.advance).lower(KEY, jax.eval_shape(env.begin, KEY, 0), action).as_text()
    divisions = [line for line in program.splitlines() if "stablehlo.divide" in line]
    assert divisions
    assert not [line for line in divisions if "f32" in line]
