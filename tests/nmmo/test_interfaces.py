"""Neural MMO through the host adapters. Those that play it are all one compiled program."""

import enum

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dm_env import StepType
from sb3_contrib import MaskablePPO

import jaxenv
from jaxenv.adapters import dm_env, sb3
from jaxenv.adapters.teams import TeamEnv
from jaxenv.games.nmmo import Direction, Style
from tests.helpers import assert_trees_equal
from tests.nmmo.worlds import WORLD

pytestmark = pytest.mark.slow


class Key(enum.Enum):
    MOVE = enum.auto()
    DIRECTION = enum.auto()


class South:
    """The original's symbols are classes."""


def started():
    env = TeamEnv(WORLD)
    env.reset(seed=0)
    return env


def test_dm_env_ends_with_the_last_player():
    env = dm_env.Env(WORLD, seed=0, with_mask=True)
    step, action = env.reset(), jax.tree.map(lambda spec: np.full(6, spec.noop), WORLD.action_spec)
    while step.step_type != StepType.LAST:
        step = env.step(action)
        jax.tree.map(lambda spec, leaf: spec.validate(leaf), env.observation_spec(), step.observation)
    assert not env.info["active"].any()
    assert 25 <= env.info["episode_length"][0] <= 40


def test_stable_baselines_takes_the_nine_actions_as_one_array():
    envs = sb3.VecEnv(jaxenv.mock(WORLD, 40), 1)
    assert envs.action_space.nvec.tolist() == [spec.n for spec in jax.tree.leaves(WORLD.action_spec)]
    model = MaskablePPO("MultiInputPolicy", envs, n_steps=41, batch_size=246, n_epochs=1, device="cpu").learn(
        246
    )
    assert len(model.ep_info_buffer) == 6


@pytest.mark.parametrize(
    "actions",
    [
        {1: {1: {"Move": {"Direction": each}}}}
        for each in (Direction.SOUTH, " south", South, np.uint8(1), np.array(1), jnp.int32(1), 1.0)
    ]
    + [{np.int64(1): {np.int8(1): {Key.MOVE: {Key.DIRECTION: 1}, "attack": {}}, 0: None}, 2: {}}],
    ids=str,
)
def test_every_spelling_is_the_same_action(actions):
    plain = started().step({1: {1: {"Move": {"Direction": 1}, "Comm": {"Token": 127}}}})
    assert_trees_equal(started().step(actions), plain)


def test_the_action_that_those_spell_moves_its_member_alone():
    before = TeamEnv(WORLD).reset(seed=0).obs[1]
    inward = Direction.SOUTH if before[1]["Entity"][0, 2] < 24 else Direction.NORTH
    after = started().step({1: {1: {"Move": {"Direction": inward}}}}).obs[1]
    assert [abs(after[member]["Entity"][0, 2] - before[member]["Entity"][0, 2]) for member in (0, 1)] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (
            {"Move": {"Direction": 5}},
            "Move Direction is 5, but must be a whole number from 0 to 4, or one of NORTH",
        ),
        ({"Move": {"Direction": "up"}}, "Move Direction is 'up'"),
        ({"Move": {"Direction": Style.RANGE}}, "Move Direction is <Style.RANGE"),
        ({"Move": {"Direction": True}}, "Move Direction is True"),
        ({"Move": {"Direction": np.nan}}, "Move Direction is nan"),
        (
            {"Attack": {"Style": 0, "Target": -3.0}},
            "Attack Target is -3.0, but must be a whole number from 0 to 8$",
        ),
        ({"Use": {"InventoryItem": 2**70}}, "Use InventoryItem is 1180591620717411303424, but must"),
        ({"Use": {"InventoryItem": [1]}}, r"Use InventoryItem is \[1\]"),
        ({"Sell": {"InventoryItem": 0}}, r"Sell lacks \['Price'\]"),
        ({"Moves": {}}, "Unknown part of the action 'Moves'. Did you mean 'Move'"),
        ({"Move": 1}, "Move must be a dict"),
        ({"Move": {}, "move": {}}, "the action has Move twice"),
    ],
)
def test_a_malformed_action_is_named_and_changes_nothing(action, message):
    env = started()
    with pytest.raises(ValueError, match=f"team 2, member 1: {message}"):
        env.step({0: {0: {"Comm": {"Token": 3}}}, 2: {1: action}})
    assert_trees_equal(env.step({}), started().step({}))
