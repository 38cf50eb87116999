"""`params.replace` refuses what `make` refuses."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from tests.every_game.games import GAMES, every_game
from tests.toys import Drift, Fuses

CANDIDATES = [0, 1, -1, 2.9, -0.5, 101, 32767, 32768, 2**31, 2**70, 1e39, math.nan, math.inf, True, "5"]


def accepts(function, **changes):
    try:
        return function(**changes)
    except ValueError as error:
        assert next(iter(changes)) in str(error)  # noqa: PT017
        return None


@every_game
def test_replace_and_make_accept_the_same_numbers_and_give_the_same_params(name):
    game = GAMES[name]
    options = {field.name for field in dataclasses.fields(game)}
    shared = options & {field.name for field in dataclasses.fields(game.params)}
    assert "max_steps" in shared <= set(game.params_options)
    for option in sorted(shared):
        shape = np.shape(getattr(game, option))
        for number in CANDIDATES:
            changes = {option: [number] * shape[0] if shape else number}
            made = accepts(lambda **changes: dataclasses.replace(game, **changes), **changes)
            replaced = accepts(game.params.replace, **changes)
            assert (made is None) == (replaced is None), changes
            if made is not None:
                value = getattr(replaced, option)
                if isinstance(value, dict):
                    assert value == dict(getattr(made, option))
                else:
                    np.testing.assert_array_equal(value, np.asarray(getattr(made, option), value.dtype))


@pytest.mark.parametrize(
    "ranges", [{}, {"goal": (0, 1)}, {"collision": (0, -1)}, {"collision": (math.nan, 0)}, 3]
)
def test_drives_reward_ranges_keep_their_names_and_their_order(ranges):
    params = dataclasses.replace(GAMES["drive"], reward_ranges={"collision": (-1, 0)}).params
    assert params.replace(reward_ranges={"collision": (-3, -3)}).reward_ranges["collision"].tolist() == [
        -3,
        -3,
    ]
    with pytest.raises(ValueError, match="reward_ranges"):
        params.replace(reward_ranges=ranges)


def test_neural_mmo_takes_one_damage_for_all_styles_and_thresholds_that_rise():
    params = GAMES["nmmo"].params
    assert params.replace(base_damage=7).base_damage.tolist() == [7, 7, 7]
    assert params.replace(level_thresholds=jnp.arange(10)).level_thresholds[-1] == 9
    with pytest.raises(ValueError, match="must rise from 0"):
        params.replace(level_thresholds=jnp.arange(10)[::-1])


def test_a_traced_value_is_clamped_and_keeps_its_gradient():
    params = GAMES["nmmo"].params
    limits = jax.vmap(lambda limit: params.replace(max_steps=limit).max_steps)(jnp.array([-1, 5, 40_000]))
    assert limits.tolist() == [1, 5, 32767]
    assert jax.grad(lambda share: params.replace(resilience=share).resilience)(1.0) == 1
    with pytest.raises(ValueError, match="max_steps must be int32, not float32"):
        jax.eval_shape(lambda limit: params.replace(max_steps=limit), 2.9)


def test_a_users_params_are_checked_by_their_types():
    params = Drift().params
    assert params.replace(speed=math.inf).speed == math.inf
    for changes in ({"speed": math.nan}, {"speed": "1"}, {"max_steps": 0}, {"max_steps": jnp.float32(2.9)}):
        assert accepts(params.replace, **changes) is None
    with pytest.raises(TypeError, match="must be a LevelPool"):
        params.replace(levels=[1, 2])


@pytest.mark.parametrize("weights", [[0, 0], [-1, 2], [math.nan, 1], [math.inf, 1], [1, 1, 1]])
def test_opponents_chances_are_checked(weights):
    opponents = jaxenv.Opponents(Fuses(), ["random", None]).params.opponents
    assert opponents.replace(weights=[0, 3]).weights.tolist() == [0, 3]
    assert accepts(opponents.replace, weights=weights) is None
