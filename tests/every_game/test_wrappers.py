"""Each wrapper round each game: it works, or it says why it cannot."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import wrappers
from jaxenv.core import specs
from tests.every_game.games import GAMES, LIMIT, OPTIONS, every_game
from tests.helpers import KEY

pytestmark = pytest.mark.slow

WRAPPERS = {
    "Opponents": lambda env: jaxenv.Opponents(env, "random"),
    "FrameSkip": lambda env: jaxenv.FrameSkip(env, 2),
    "SkipToDecision": jaxenv.SkipToDecision,
    "StickyActions": wrappers.StickyActions,
    "ClipReward": wrappers.ClipReward,
    "TeamReward": wrappers.TeamReward,
    "ZeroSumReward": wrappers.ZeroSumReward,
    "Expand": wrappers.Expand,
    "Grayscale": wrappers.Grayscale,
    "Resize": lambda env: wrappers.Resize(env, 6, 5),
    "Cast": lambda env: wrappers.Cast(env, np.float32),
    "Rescale": wrappers.Rescale,
    "AgentIndicator": wrappers.AgentIndicator,
    "FrameStack": lambda env: wrappers.FrameStack(env, 2),
    "Flatten": wrappers.Flatten,
}
NO_IMAGE, PACKED = "has nothing to change", "wrap the game in Expand first"
ONE_TEAM = "needs two or more teams"
REFUSED = {
    "drive": {"Grayscale": NO_IMAGE, "Resize": NO_IMAGE},
    "microrts": {"Grayscale": NO_IMAGE},
    "nmmo": {"Grayscale": NO_IMAGE, "Resize": NO_IMAGE},
    "pistonball": {"ZeroSumReward": ONE_TEAM},
    "sc2": dict.fromkeys(["Grayscale", "Resize", "Cast", "Rescale", "AgentIndicator", "Flatten"], PACKED)
    | {"ZeroSumReward": ONE_TEAM},
}


def test_no_wrapper_is_left_out():
    public = [getattr(module, name) for module in (jaxenv, wrappers) for name in module.__all__]
    found = {each.__name__ for each in public if isinstance(each, type) and issubclass(each, jaxenv.Wrapper)}
    bases = {"Wrapper", "StatefulWrapper", "ObservationWrapper", "ActionWrapper", "RewardWrapper"}
    assert found - WRAPPERS.keys() == bases


@every_game
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_cond_between_reset_and_step_traces_or_the_pair_is_refused(name, wrapper):
    if wrapper in REFUSED[name]:
        with pytest.raises(ValueError, match=f"{wrapper} .*{REFUSED[name][wrapper]}"):
            WRAPPERS[wrapper](GAMES[name])
        return
    env = WRAPPERS[wrapper](GAMES[name])

    def either(key, restarts):
        state, ts = env.reset(key)
        action = env.sample_action(key, ts)
        return jax.lax.cond(restarts, lambda: (state, ts), lambda: env.step(key, state, action))[1].obs

    found, expected = jax.eval_shape(either, KEY, True), specs.abstract(env.observation_spec, env.num_players)
    assert found == expected


@every_game
@pytest.mark.long
def test_all_that_apply_play_together_under_the_normalisers(name):
    env = GAMES[name]
    # Once the mini-games' layers are expanded they have no bounds, and are no RGB.
    skipped = {"Grayscale", "Rescale", "ZeroSumReward"} if name == "sc2" else REFUSED[name]
    for wrapper in (wrapper for wrapper in WRAPPERS if wrapper not in skipped):
        env = WRAPPERS[wrapper](env)
    batch = wrappers.NormalizeReward(wrappers.NormalizeObservation(jaxenv.Batch(env, 2)))
    (state, ts), ticks = batch.reset(KEY), 0
    while not ts.done[:, 0].all():
        state, ts = batch.step(state, batch.sample_action(KEY, ts), on_end=jaxenv.final_observation)
        ticks += ts.info["ticks"][0]
        assert batch.observation_spec.in_range(np.asarray(ts.obs)).all()
    assert ticks == LIMIT
    assert ts.first[:, 0].all()
    assert ts.info["final"][0, 0].any()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("microrts", {"observation": "compact"}),
        ("nmmo", {"observation": "compact", "disabled": ()}),
        ("sc2", {}),
    ],
)
def test_expand_gives_what_a_network_sees_within_its_spec(name, options):
    game = jaxenv.make(name, **{**OPTIONS[name], **options})
    env = wrappers.Expand(game)
    obs = jax.tree.map(
        lambda leaf: np.ones(leaf.shape, leaf.dtype), specs.abstract(game.observation_spec, game.num_players)
    )
    expanded = jax.jit(env.convert)(obs)
    assert jax.eval_shape(lambda: expanded) == specs.abstract(env.observation_spec, env.num_players)
    assert env.expand_observation(expanded) is expanded
    assert [spec.shared for spec in jax.tree.leaves(env.observation_spec)].count(True) == (name == "nmmo")


def test_the_indicator_on_pistonballs_pixels_is_255():
    obs = wrappers.AgentIndicator(GAMES["pistonball"]).reset(KEY)[1].obs
    np.testing.assert_array_equal(obs[:, 0, 0, 3:], 255 * np.eye(8))


@pytest.mark.parametrize(
    ("name", "shape"), [("microrts", (8, 10, 29)), ("pistonball", (24, 16, 3)), ("sc2", (5, 16, 20))]
)
def test_an_image_that_is_not_square_is_y_then_x(name, shape):
    assert jax.tree.leaves(GAMES[name].observation_spec)[0].shape == shape
