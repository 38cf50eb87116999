"""A CPU plays most slots on a part of their rows, with the results of playing all of them."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.sc2 import Scenario, Wave
from jaxenv.games.sc2.rules import game_loop, tiers
from jaxenv.games.sc2.state import TAG_STEP
from jaxenv.kit import Dice
from tests.helpers import KEY, assert_trees_equal, rollout
from tests.marks import long_case
from tests.sc2.scenarios import group

pytestmark = pytest.mark.slow

SLOTS = 16
LOOPS = 32
SIEGE = Scenario(
    units=[
        group("marine", 4, 8, 8),
        group("barracks", 9.5, 3.5),
        group("roach", 20, 8, 2, player=2, attack=(4, 8)),
    ],
    waves=[Wave([group("zergling", 4, 12, 2)], after=15, repeat=True)],
    ends_when_cleared=False,
)


@pytest.mark.parametrize(
    ("options", "steps"),
    [
        ({"map": "DefeatRoaches", "max_units": 28}, 12),
        long_case({"map": "CollectMineralsAndGas", "max_units": 48}, 70),
        long_case({"map": [SIEGE, Scenario(units=[group("scv", 2, 2, 60)])], "max_buildings": 6}, 30),
    ],
    ids=["waves", "economy", "scenario"],
)
def test_tiers_change_no_result_even_in_a_slot_that_outgrows_its_own(options, steps):
    env = jaxenv.make("sc2", action_space="raw", max_orders=2, **options)
    bot, (tier,) = env.bot("scripted"), tiers.tiers_of(env.scenario)

    @jax.jit
    @jax.vmap
    def command(state):
        action, _ = bot.act(None, 0, KEY, jaxenv.StateView(state=state, player=0, params=None))
        return env.interface.apply(state, action).state

    # A number of loops that is traced leaves the state whole.
    in_tiers = jax.jit(jax.vmap(lambda state, key: game_loop.run(state, Dice.of(key), LOOPS)))
    whole = jax.jit(
        jax.vmap(lambda state, key, loops: game_loop.run(state, Dice.of(key), loops), (0, 0, None))
    )
    states = jax.jit(jax.vmap(lambda key: env.begin(key, 0)))(jax.random.split(KEY, SLOTS))
    # The weaker its enemies, the sooner a slot gets its next wave.
    is_enemy = np.isin(np.arange(env.scenario.size), range(env.scenario.own, env.scenario.movers))
    strength = np.where(is_enemy, np.linspace(0.05, 1, SLOTS, dtype=np.float32)[:, None], 1)
    states = states.replace(units=states.units._replace(health=states.units.health * strength))
    outgrown = []
    for step in range(steps):
        keys = jax.random.split(jax.random.fold_in(KEY, step), SLOTS)
        states = command(states)
        found, states = in_tiers(states, keys), whole(states, keys, LOOPS)
        jax.tree.map(lambda *both: np.testing.assert_allclose(*both, rtol=0, atol=1e-4), found, states)
        outgrown.append(np.mean(states.units.tag[:, tier.own - 1] >= TAG_STEP))
    assert outgrown[0] == 0
    assert outgrown[-1] > 0.3


def test_a_large_batch_is_drawn_in_chunks_as_each_slot_is_alone():
    env = jaxenv.make("sc2", map="MirrorMatch", screen=8, max_orders=1)
    states = jax.jit(jax.vmap(lambda key: env.begin(key, 0)))(jax.random.split(KEY, 70))
    chunked = jax.jit(env.observe_batch)(states, env.params)
    jax.tree.map(np.testing.assert_array_equal, chunked, jax.jit(jax.vmap(env.observe, out_axes=1))(states))


@pytest.mark.long
def test_two_devices_play_their_tiers_as_one():
    env = jaxenv.make("sc2", map="DefeatRoaches", max_units=28, screen=8, max_orders=2)
    _, one = rollout(jaxenv.Batch(env, 2 * SLOTS), 70)
    _, two = rollout(jaxenv.Batch(env, 2 * SLOTS, devices=jax.devices()), 70)
    assert one.reward.any()
    assert_trees_equal((one.reward, one.done), (two.reward, two.done))
