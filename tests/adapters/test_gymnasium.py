import copy
import enum
import pickle

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from jaxenv import samplers
from jaxenv.adapters.gymnasium import Env, VectorEnv
from tests.toys import NEVER, TOYS, Dot, Drift, Fuses

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*Box observation space m.* value is -?infinity")

MICRORTS = {"id": "jaxenv/MicroRTS-v0", "map": "basesWorkers4x4"}
UNEVEN = Fuses(levels=((1, 5), (2, 2), (4, 1), (NEVER, 3)), max_steps=5)


@pytest.mark.parametrize("game", [Dot(), Drift(), Fuses()], ids=["dot", "drift", "fuses"])
def test_gymnasiums_checker_accepts_other_shapes_of_game(game):
    check_env(Env(game), skip_render_check=True)


def test_the_other_seat_plays_random_legal_actions_under_the_rule_for_bots():
    env = gymnasium.make(**MICRORTS, seat=1, render_mode="rgb_array")
    first, _ = env.reset(seed=0)
    for _ in range(60):
        obs, *_, info = env.step(np.zeros((4, 4, 7), int))
    assert (obs[..., 11] == first[..., 11]).all()
    assert (obs[..., 12] != first[..., 12]).any()
    assert env.unwrapped.games.state.game.inner.cancels_both.all()
    assert env.render().shape == (288, 256, 3)
    assert all(
        part.any(axis=-1).all() for part in np.split(info["action_mask"], [6, 10, 14, 18, 22, 29], axis=-1)
    )


def test_the_opponent_is_random_biased_unless_another_is_named():
    default = gymnasium.make(**MICRORTS).unwrapped.games.batch.env
    named = gymnasium.make_vec(**MICRORTS, opponent=["passive", "light_rush"]).games.batch.env
    assert default.policies == (default.bot("random_biased"),)
    assert named.policies == (named.bot("passive"), named.bot("light_rush"))


def test_make_vec_gives_our_vector_env_with_gymnasiums_step_limit():
    envs = gymnasium.make_vec(**MICRORTS, num_envs=3, max_episode_steps=4, render_mode="rgb_array")
    assert isinstance(envs, VectorEnv)
    obs, _ = envs.reset(seed=0)
    assert len(envs.render()) == 3
    truncations = [envs.step(envs.action_space.sample())[3].all() for _ in range(9)]
    assert np.flatnonzero(truncations).tolist() == [3, 8]
    assert envs.observation_space.contains(obs)


def test_self_play_rows_are_game_major():
    envs = VectorEnv(Fuses(levels=((11, 12), (21, 22), (31, 32))), 3, sampler=samplers.Fixed())
    obs, info = envs.reset(seed=0)
    assert (envs.num_envs, obs["fuse"].tolist(), info["level"].tolist()) == (
        6,
        [11, 12, 21, 22, 31, 32],
        [0, 0, 1, 1, 2, 2],
    )
    obs, reward, *_ = envs.step(np.array([0, 1, 2, 3, 2, 1]))
    assert obs["total"].tolist() == (reward - 1).tolist() == [0, 1, 2, 3, 2, 1]
    assert (obs["luck"][::2] == obs["luck"][1::2]).all()


def same_where_valid(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in (name for name in theirs if not name.startswith("_")):
        valid = theirs[f"_{name}"]
        assert (ours[f"_{name}"] == valid).all()
        if isinstance(theirs[name], dict):
            same_where_valid(ours[name], theirs[name])
        else:
            assert data_equivalence(list(ours[name][valid]), list(theirs[name][valid]), exact=True), name


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_mode_equals_gymnasiums_own_vector_env(mode):
    ours, theirs = (
        VectorEnv(UNEVEN, 4, mode, "random"),
        SyncVectorEnv([lambda: Env(UNEVEN)] * 4, autoreset_mode=mode),
    )
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    assert ours.metadata["autoreset_mode"] is mode

    def both(call):
        (*our_arrays, our_info), (*their_arrays, their_info) = call(ours), call(theirs)
        assert data_equivalence(our_arrays, their_arrays, exact=True)
        same_where_valid(our_info, their_info)
        return our_arrays

    both(lambda envs: envs.reset(seed=7))
    ends = 0
    for step, action in enumerate(np.random.default_rng(0).integers(0, 4, (30, 4))):
        _, _, terminated, truncated = both(lambda envs, action=action: envs.step(action))
        done = terminated | truncated
        ends += done.sum()
        if mode is AutoresetMode.DISABLED and done.any():
            both(lambda envs, done=done: envs.reset(options={"reset_mask": done}))
        if step == 12:
            both(lambda envs: envs.reset(seed=[3, None, None, 2**100]))
    assert ends > 20


def test_unpacked_a_player_who_ends_early_is_flagged_once_and_then_idles():
    envs = VectorEnv(Fuses(levels=((2, NEVER),), max_steps=4), 1, AutoresetMode.SAME_STEP, packed=False)
    envs.reset(seed=0)
    obs, reward, terminated, truncated, info = zip(
        *(envs.step(np.zeros(2, int)) for _ in range(4)), strict=True
    )
    assert np.transpose(terminated).tolist() == [[0, 1, 0, 0], [0, 0, 0, 0]]
    assert np.transpose(truncated).tolist() == [[0, 0, 0, 0], [0, 0, 0, 1]]
    assert np.transpose(reward).tolist() == [[1, 1, 0, 0], [1, 1, 1, 1]]
    assert [each["active"][0] for each in info] == [1, 0, 0, 1]
    assert (obs[1]["step"][0], info[1]["episode_return"][0], info[1]["episode_length"][0]) == (2, 2, 2)
    assert (
        info[3]["final_obs"][1]["step"],
        info[3]["final_info"]["episode_return"][1],
        obs[3]["step"][1],
    ) == (4, 4, 0)


def test_128_rows_a_game():
    envs = VectorEnv(TOYS["crowd"], 2, packed=False)
    obs, info = envs.reset(seed=0, options={"level_ids": [2, 2]})
    steps = [envs.step(envs.action_space.sample()) for _ in range(9)]
    assert (sum(step[2] | step[3] for step in steps) == info["active"]).all()
    assert (info["active"] == (obs["fuse"] > 0)).all()


class Choice(enum.Enum):
    TWO = 2


@pytest.mark.parametrize(
    "two", [2, np.int32(2), np.uint8(2), jnp.array(2), np.array(2), Choice.TWO, 2.0], ids=repr
)
def test_every_spelling_of_an_integer_is_the_same_action(two):
    env = Env(Fuses())
    env.reset(seed=0)
    assert env.step(two)[1] == 3


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (99, "player 0: action is 99, but must be a whole number from 0 to 3"),
        (-1, "action is -1"),
        (0.5, "action is 0.5"),
        (np.nan, "action is nan"),
        (2**32, "action is 4294967296"),
        ([1, 2], r"must have shape \(\), not \(2,\)"),
        ("up", "must hold numbers"),
        (None, "must hold numbers"),
    ],
)
def test_a_bad_action_raises_before_anything_changes(action, message):
    env = Env(Fuses())
    env.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        env.step(action)
    assert env.step(0)[0]["step"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"push": np.where(np.arange(12).reshape(6, 2) == 9, np.nan, 0)},
            r"player 1 of game 1 \(row 4\): action\['push'\]\[1\] is nan",
        ),
        ({"gaers": 0}, "Did you mean 'gears'"),
        ({"gears": np.zeros((2, 6))}, r"shape \(6, 2\)"),
    ],
)
def test_a_bad_vector_action_names_the_player_and_the_part(change, message):
    envs = VectorEnv(Drift(), 2)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=message):
        envs.step({**envs.action_space.sample(), **change})
    with pytest.raises(ValueError, match=r"lacks \['gears'\]"):
        envs.step({"push": np.zeros((6, 2))})


@pytest.mark.parametrize(
    "make", [lambda: Env(Fuses()), lambda: VectorEnv(Fuses(), 1)], ids=["single", "vector"]
)
class TestIndependence:
    def test_copies_without_a_seed_play_different_games(self, make):
        env = make()
        assert env.np_random_seed is not None  # reading it makes a generator, which is then copied
        copies = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        assert len({each.reset()[0]["luck"].tobytes() for each in copies}) == 3

    def test_a_seed_repeats_over_three_episodes_and_0_is_a_seed(self, make):
        def starts(seed):
            env = make()
            return [env.reset(seed=each)[0]["luck"].tobytes() for each in (seed, None, None)]

        assert starts(0) == starts(0)
        assert len({*starts(0), *starts(2**32)}) == 6

    def test_a_copy_goes_on_alike_after_the_original_is_closed(self, make):
        env = make()
        env.reset(seed=0)
        twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
        expected = env.step(action), env.reset(seed=1)
        env.close()
        env.close()
        assert data_equivalence((twin.step(action), twin.reset(seed=1)), expected, exact=True)
        assert twin.metadata is not env.metadata is not type(env).metadata

    def test_arrays_are_fresh_and_writable(self, make):
        env = make()
        obs, info = env.reset(seed=0)
        luck = obs["luck"].copy()
        obs["luck"][...] = info["action_mask"][...] = -1
        assert (env.step(env.action_space.sample())[0]["luck"] == luck).all()

    def test_stepping_needs_a_reset(self, make):
        env = make()
        with pytest.raises(ResetNeeded):
            env.step(env.action_space.sample())


def test_a_limit_of_7_survives_a_reset_in_mid_episode():
    env, lengths = Env(Fuses(levels=((NEVER, NEVER),))), []
    env.reset(seed=0)
    for _ in range(4):
        env.step(0)
    for _ in range(3):
        env.reset()
        lengths.append(next(step for step in range(1, 99) if env.step(0)[3]))
    assert lengths == [7, 7, 7]
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("name", ["level", "level_ids"])
def test_a_level_can_be_chosen_at_reset_under_either_name(name):
    assert Env(UNEVEN).reset(options={name: 2})[0]["fuse"] == 4
    assert VectorEnv(UNEVEN, 2).reset(options={name: 2})[0]["fuse"].tolist() == [4, 1, 4, 1]


PISTONS = {"id": "jaxenv/Pistonball-v0", "n_pistons": 2, "observation": "vector"}


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, 125),
        ({"max_episode_steps": 200}, 200),
        ({"max_steps": 200}, 200),
        ({"max_steps": 9, "max_episode_steps": 200}, 9),
        ({"max_steps": 200, "max_episode_steps": 9}, 9),
    ],
)
def test_make_and_make_vec_agree_on_the_step_limit(limits, expected):
    env = gymnasium.make(**PISTONS, **limits)
    envs = gymnasium.make_vec(**PISTONS, **limits, disable_env_checker=True)
    assert env.unwrapped.games.env.max_steps == envs.games.env.max_steps == expected
    assert env.unwrapped.spec.max_episode_steps == envs.spec.max_episode_steps == expected
    assert gymnasium.make(env.spec).unwrapped.games.env.max_steps == expected


def test_an_episode_outlasts_the_games_default_limit_under_gymnasiums():
    env = gymnasium.make(**MICRORTS, opponent="passive", max_episode_steps=2003)
    env.reset(seed=0)
    assert next(step for step in range(1, 3000) if env.step(np.zeros((4, 4, 7), int))[3]) == 2003


def test_time_aware_observation_finds_the_limit():
    env = gymnasium.wrappers.TimeAwareObservation(gymnasium.make(**PISTONS, max_steps=8), normalize_time=True)
    env.reset(seed=0)
    assert env.step(np.zeros(1, np.float32))[0][-1] == 1 / 8


@pytest.mark.parametrize(("name", "fps"), [("Drive", 10), ("Pistonball", 20), ("MoveToBeacon", 2.8)])
def test_videos_run_at_the_games_own_speed(name, fps):
    assert gymnasium.make(f"jaxenv/{name}-v0").metadata["render_fps"] == pytest.approx(fps)
    assert gymnasium.make_vec(f"jaxenv/{name}-v0").metadata["render_fps"] == pytest.approx(fps)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Env(Fuses(), opponent=None), "use VectorEnv"),
        (lambda: Env(Fuses(), max_steps=3), "go to jaxenv.make"),
        (lambda: Env(Fuses(), render_mode="human"), "rgb_array"),
        (lambda: Env(Fuses()).reset(options={"levl": 0}), "Did you mean 'level'"),
        (lambda: Env(Fuses()).reset(options={"level": 0, "level_ids": 0}), "give only one"),
        (lambda: VectorEnv(Fuses(), 2, "next"), "NextStep"),
        (lambda: VectorEnv(Fuses(), 2).reset(seed=[1, 2, 3]), "each of 2 games"),
        (
            lambda: VectorEnv(Fuses(), 1, packed=False).reset(
                options={"reset_mask": np.array([True, False])}
            ),
            "all rows of a game",
        ),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
