"""The games take other paths on an accelerator. A CPU can run those, and count what they would cost."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.cli import check
from jaxenv.cli.suite import CASES
from jaxenv.core.actions import noop_action
from jaxenv.games import BUILT_IN
from jaxenv.kit import code_path, larger_magnitude
from jaxenv.testing import check_device
from tests.every_game.games import GAMES, OPTIONS, every_game
from tests.gpu_cost.loops import flattened, source_of
from tests.gpu_cost.steps import count_steps, step_of
from tests.helpers import KEY
from tests.marks import long_except

pytestmark = pytest.mark.slow

# With the rules that differ in play. Neural MMO's own tests compare its paths.
PLAYED = {
    "drive": GAMES["drive"],
    "pistonball": GAMES["pistonball"],
    "sc2": jaxenv.make("sc2", screen=8, step_mul=64, max_steps=40),
}


@pytest.mark.parametrize("name", PLAYED)
def test_both_paths_play_alike(name):
    assert check_device(PLAYED[name], num_envs=3).episodes_ended >= 3


def test_both_paths_and_warp_play_microrts_alike():
    def league(impl):
        game = jaxenv.make("microrts", map="random8x8", observation="compact", max_steps=500, impl=impl)
        return jaxenv.SkipToDecision(check.with_bots(game, "worker_rush", "ranged_rush"), max_ticks=2)

    result = check_device(league("jax"), reference=league("warp"), num_envs=24)
    assert result.exact
    assert result.episodes_ended >= 24


def waits_a_step(env, slots, steps=4):
    return count_steps(env, slots, steps).waits / steps


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    ("case", "slots", "budget"),
    [
        ("microrts_compact", 4096, 8),
        pytest.param("microrts_rush", 4096, 60, marks=pytest.mark.long),
        pytest.param("microrts_warp", 4096, 25, marks=pytest.mark.long),
        pytest.param("microrts_league", 4096, 800, marks=pytest.mark.long),
        pytest.param("nmmo_pursuit", 64, 40, marks=pytest.mark.long),
    ],
)
def test_a_benchmarks_step_waits_for_the_host_within_its_budget(case, slots, budget):
    assert 0 < waits_a_step(CASES[case].make(), slots) <= budget


@pytest.mark.long
@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize("bot", ["coac", "mayari"])
@pytest.mark.parametrize(("impl", "budget"), [("jax", 400), ("warp", 100)])
def test_the_competition_bots_wait_for_the_host_within_their_budget(bot, impl, budget):
    assert 0 < waits_a_step(jaxenv.Opponents(jaxenv.make("microrts", impl=impl), bot), 4096) <= budget


def test_a_crowd_of_pursuers_adds_few_waits():
    crowd = {**OPTIONS["nmmo"], "disabled": "item", "vision": 7, "map_border": 8, "max_steps": 16}
    hunted = jaxenv.make("nmmo", **crowd, npcs=16, npc_hostile_from=0.0, spawn_immunity=0)
    assert 0 < waits_a_step(hunted, 4) <= 20


@every_game
def test_no_scatter_of_a_small_type_becomes_a_compare_and_swap_loop(name):
    batch = jaxenv.Batch(GAMES[name], 3)
    with code_path(accelerator=True):
        state, ts = jax.eval_shape(batch.reset, KEY)
        action = jax.eval_shape(batch.sample_action, KEY, ts)
        jaxpr = jax.make_jaxpr(step_of(batch))(state, ts.obs, action, batch.params)
    slow = [
        source_of(each)
        for each in flattened(jaxpr.eqns)
        if each.primitive.name == "scatter"
        and np.dtype(each.outvars[0].aval.dtype).itemsize < 4
        and not each.params["unique_indices"]
    ]
    assert not slow


def maxima_of_magnitudes(jaxpr):
    """Where the greatest is taken of integers that come straight from `abs`. See `kit.larger_magnitude`."""
    passes_on = {"broadcast_in_dim", "reshape", "transpose", "slice", "squeeze", "convert_element_type"}
    magnitudes, found = set(), []
    for each in flattened(jaxpr.eqns):
        name = each.primitive.name
        reads_one = any(id(variable) in magnitudes for variable in each.invars)
        if (name == "abs" and each.outvars[0].aval.dtype.kind == "i") or (reads_one and name in passes_on):
            magnitudes.add(id(each.outvars[0]))
        elif reads_one and name in ("max", "reduce_max") and each.outvars[0].aval.dtype.kind == "i":
            found.append(source_of(each))
    return found


@pytest.mark.parametrize("name", long_except(BUILT_IN, "microrts", "nmmo"))
def test_no_game_has_the_expression_that_nvidias_assembler_gets_wrong(name):
    offsets = np.arange(-9, 9, dtype=np.int32)
    assert maxima_of_magnitudes(jax.make_jaxpr(lambda x: jnp.maximum(abs(x)[:, None], x))(offsets))
    for case in check.cases_of(name, {}):
        env = case.reference or case.env
        action = noop_action(env.action_spec, env.num_players)
        with code_path(accelerator=True):
            jaxpr = jax.make_jaxpr(env.advance)(KEY, jax.eval_shape(env.begin, KEY, 0), action)
        assert not maxima_of_magnitudes(jaxpr)


def test_the_larger_magnitude_is_the_chebyshev_length():
    first, second = np.mgrid[-20:20, -20:20].astype(np.int32)
    np.testing.assert_array_equal(larger_magnitude(first, second), np.maximum(abs(first), abs(second)))
