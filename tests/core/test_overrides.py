"""An override works everywhere, or is refused when its class is made."""

import dataclasses
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs, wrappers
from tests.every_game.games import GAMES, every_game
from tests.helpers import KEY
from tests.toys import Fuses


def test_environment_gains_no_member_unnoticed():
    assert len([name for name in dir(jaxenv.Environment) if not name.startswith("_")]) == 41


@pytest.mark.parametrize("base", [Fuses, jaxenv.Wrapper])
@pytest.mark.parametrize("name", ["step", "reset", "sample_action", "advance_or_freeze", "params", "bot"])
def test_a_member_that_a_batch_would_ignore_is_refused(base, name):
    with pytest.raises(TypeError, match=f"Own cannot override {name}"):
        type("Own", (base,), {name: lambda self: None})
    mixin = type("Mixin", (), {name: lambda self: None})
    with pytest.raises(TypeError, match=f"Own cannot override {name}"):
        type("Own", (mixin, base), {})


@every_game
def test_a_batch_uses_a_subclasss_observation_mask_and_need_for_actions(name):
    game, called = GAMES[name], set()

    class Own(type(game)):
        def observe(self, state, params=None):
            called.add("observe")
            return super().observe(state, params)

        def action_mask(self, state, params=None):
            called.add("action_mask")
            return super().action_mask(state, params)

        def needs_action(self, state):
            return "own"

    own = Own(**{field.name: getattr(game, field.name) for field in dataclasses.fields(game) if field.init})
    states = jax.eval_shape(jax.vmap(game.begin, (0, None, None)), jax.random.split(KEY, 2), 0, game.params)
    obs = specs_of(own.observation_spec, own)
    for method, arguments, expected in (
        (own.observe_batch, (), "observe"),
        (own.reobserve_batch, (states, obs), "observe"),
        (own.action_mask_batch, (), "action_mask"),
    ):
        called.clear()
        jax.eval_shape(method, states, game.params, *arguments)
        assert called == {expected}
    assert own.has_choice(states) == "own"


def specs_of(spec, env):
    return jax.tree.map(
        lambda each: jax.ShapeDtypeStruct(each.full_shape(env.num_players, 2), each.dtype), spec
    )


def test_a_game_that_expands_its_observation_must_say_that_it_is_packed():
    class Expands(Fuses):
        def expand_observation(self, obs):
            return obs["step"] / 2

    with pytest.raises(TypeError, match="needs packed=True"):
        wrappers.Expand(Expands())


def final_total(obs, global_obs, args):
    return {"total": obs["total"] + args, "luck": obs["luck"][0]}


@pytest.mark.parametrize("normalized", [False, True])
def test_with_on_end_a_resets_timestep_can_be_a_loops_carry(normalized):
    batch = wrappers.NormalizeObservation(Batch(Fuses(), 3)) if normalized else Batch(Fuses(), 3)
    ending = {"on_end": final_total, "end_args": jnp.ones((2, 3), jnp.int32)}

    def step(carry, _):
        return batch.step(carry[0], jnp.ones((2, 3), jnp.int32), **ending), None

    start = batch.reset(KEY, **ending)
    assert not start[1].info["final"]["total"].any()
    (_, ts), _ = jax.lax.scan(step, start, length=3)
    assert ts.info["final"]["total"].all()


@dataclass(frozen=True, kw_only=True)
class Reports(jaxenv.Environment):
    num_players = 1
    action_spec = specs.Discrete(1)
    observation_spec = specs.Discrete(1)

    def start(self, key, level, params):
        return jaxenv.State()

    def observe(self, state, params):
        return jnp.zeros(1, jnp.int32)

    def transition(self, key, state, action, params):
        tick = state.steps + 1
        info = {"count": {"nested": tick}, "gauge": tick * 1.0, "integer": tick, "float": tick * 1.0}
        return state, jaxenv.Feedback(0.0, info=info, summed=("count",), latest=("gauge",))


def test_a_skip_joins_info_as_the_game_says():
    env = jaxenv.FrameSkip(Reports(), 3)
    info = env.step(KEY, env.reset(KEY)[0], np.zeros(1, np.int32))[1].info
    assert (info["count"]["nested"], info["gauge"], info["integer"], info["float"]) == (6, 3, 3, 6)
