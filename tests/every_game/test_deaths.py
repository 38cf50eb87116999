"""Games in which one player can end before the others."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.adapters.gymnasium import VectorEnv
from tests.drive.scenes import car, scene, small
from tests.every_game.games import GAMES, OPTIONS, noop
from tests.helpers import KEY

pytestmark = pytest.mark.slow

# The second car leaves the road on step 3, and the last two seats are empty.
CRASH = {"scenes": scene(car(0), car(9, 1, np.pi / 2, 10)), "offroad_behavior": "remove", "max_steps": 5}


def with_a_starving_player(state):
    """The second player has health for two more steps."""
    players = state.game.players
    weak = {name: getattr(players, name).at[:, 1].set(value) for name, value in (("food", 0), ("health", 25))}
    return state.replace(game=state.game.with_players(**weak))


DEATHS = {"drive": (small(**CRASH), lambda state: state), "nmmo": (GAMES["nmmo"], with_a_starving_player)}


@pytest.mark.parametrize("name", DEATHS)
def test_a_death_has_one_flag_with_its_penalty_and_its_real_final_observation(name):
    game, doomed = DEATHS[name]
    envs = VectorEnv(game, 1, "SameStep", packed=False)
    envs.reset(seed=0)
    envs.games.state = doomed(envs.games.state)
    action = jax.tree.map(lambda leaf: np.stack([leaf] * 4), noop(game))
    obs, reward, terminated, truncated, _ = zip(
        *(envs.step(action) for _ in range(game.max_steps)), strict=True
    )
    assert np.argwhere(terminated).tolist() == [[2, 1]]
    assert np.flatnonzero(np.array(truncated)[:, 0]).tolist() == [game.max_steps - 1]
    assert np.flatnonzero(np.array(reward)[:, 1] <= -0.5).tolist() == [2]
    seen = [np.any((each if name == "drive" else each["Entity"])[1]) for each in obs]
    assert seen[:4] == [True, True, True, False]


@pytest.mark.parametrize(
    ("game", "doomed"),
    [
        DEATHS["nmmo"],
        (small(**CRASH, observation="parts", half_precision=True), lambda state: state),
        (
            small(**{**CRASH, "scenes": [CRASH["scenes"], scene(*map(car, (0, 9, 18)))]}, dynamics="jerk"),
            lambda state: state,
        ),
        (jaxenv.make("nmmo", **OPTIONS["nmmo"], max_steps=7, observation="compact"), with_a_starving_player),
    ],
    ids=["nmmo", "drive-parts", "drive-jerk", "nmmo-compact"],
)
def test_writing_over_the_last_obs_blanks_the_dead_and_changes_no_result(game, doomed):
    batch = jaxenv.Batch(
        game, 2, sampler=jaxenv.samplers.Cyclic((0, 0, 1, 1, 0) if game.params.levels.count > 1 else None)
    )
    state, ts = batch.reset(KEY)
    state, observe, deaths = doomed(state), jax.jit(game.observe_batch), 0
    action = jax.tree.map(lambda leaf: np.broadcast_to(leaf, (4, 2, *leaf.shape)), noop(game))
    for _ in range(3 * game.max_steps):
        state, ts = batch.step(state, action, last_obs=ts.obs)
        deaths += ts.terminated.sum()
        jax.tree.map(
            lambda a, b: np.testing.assert_allclose(a, b, 1e-3, 1e-6),
            ts.obs,
            observe(state.game, game.params),
        )
    assert deaths
