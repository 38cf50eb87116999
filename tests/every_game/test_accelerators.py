"""The games take other paths on an accelerator. A CPU that is told it is one can run them."""

import jax
import numpy as np
import pytest

import jaxenv
from tests.every_game.games import GAMES, LIMIT, OPTIONS, every_game
from tests.helpers import KEY

pytestmark = pytest.mark.slow

# With the rules that differ in play.
GAMES = {
    **GAMES,
    "nmmo": jaxenv.make(
        "nmmo",
        **{**OPTIONS["nmmo"], "entity_rows": 6, "disabled": "item"},
        npcs=8,
        npc_hostile_from=0.5,
        max_steps=LIMIT,
    ),
    "microrts": jaxenv.make("microrts", map="basesWorkers4x4", max_steps=300),
    "sc2": jaxenv.make("sc2", screen=8, step_mul=64, max_steps=40),
}
MOST_LOOPS = {"drive": 3, "microrts": 9, "nmmo": 13, "pistonball": 3, "sc2": 2}


@pytest.fixture
def as_if_on_a_gpu(monkeypatch):
    def switch():
        jax.clear_caches()
        monkeypatch.setattr(jax, "default_backend", lambda: "gpu")

    yield switch
    jax.clear_caches()


@every_game
def test_they_play_alike_with_fewer_loops(name, as_if_on_a_gpu):
    batch = jaxenv.Batch(GAMES[name], 3)
    moments, actions = [batch.reset(KEY)], []
    for step in range(batch.env.max_steps + 2):
        actions.append(batch.sample_action(jax.random.fold_in(KEY, step), moments[-1][1]))
        moments.append(batch.step(moments[-1][0], actions[-1]))

    as_if_on_a_gpu()
    traced = jax.jit(lambda state, action, obs: batch.step(state, action, last_obs=obs)).trace(
        moments[0][0], actions[0], moments[0][1].obs
    )
    loops = traced.lower(lowering_platforms=("cuda",)).as_text().count("stablehlo.while")
    assert loops <= MOST_LOOPS[name]
    step = traced.lower().compile()
    for (state, ts), action, expected in zip(moments, actions, moments[1:], strict=False):
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-3), step(state, action, ts.obs), expected
        )
