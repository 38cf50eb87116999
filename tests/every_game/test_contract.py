"""`check_env` on each game. Playing needs many compiled programs, so the default sizes are only traced."""

import jax
import pytest

import jaxenv
from jaxenv.testing import check_env
from jaxenv.testing.definition import check_definition, check_types
from tests.every_game.games import GAMES, every_game
from tests.helpers import KEY
from tests.nmmo.worlds import WORLD

pytestmark = pytest.mark.slow


@every_game
def test_a_small_game_keeps_the_contract(name):
    check_env(GAMES[name], max_steps=7)


@pytest.mark.long
def test_neural_mmo_keeps_the_contract_with_all_its_systems_on():
    check_env(WORLD, max_steps=7)


@every_game
def test_the_default_game_fits_its_specs_even_with_x64_on(name):
    env = jaxenv.make(name)
    check_definition(env)
    params = env.params
    with jax.enable_x64():
        check_types(env, KEY, params, "with x64 on")
