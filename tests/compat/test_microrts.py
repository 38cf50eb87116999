import pickle
import sys
from pathlib import Path

import gym
import gymnasium
import numpy as np
import pytest

from jaxenv.compat.microrts import MicroRTSBotVecEnv, MicroRTSGridModeVecEnv, microrts_ai
from tests.conformance.microrts_trace import replay_through_drop_in
from tests.microrts.test_maps import MAP
from tests.oracles.microrts_driver import sample

pytestmark = pytest.mark.slow

SMALL = ["maps/4x4/basesWorkers4x4.xml"]


def self_play(**options):
    return MicroRTSGridModeVecEnv(2, 0, map_paths=SMALL, **options)


def mixed(seed=0, **options):
    return MicroRTSGridModeVecEnv(
        2, 2, ai2s=[microrts_ai.randomBiasedAI] * 2, map_paths=SMALL, seed=seed, **options
    )


def wait(env):
    return env.step(np.zeros(env.num_envs * env.height * env.width * 7))


def test_a_recording_of_the_original_replays(tmp_path):
    replay_through_drop_in(
        Path(__file__).parents[1] / "microrts" / "recordings" / "fog_illegal.npz", tmp_path
    )


def test_shapes_dtypes_and_attributes():
    env = mixed()
    obs, mask = env.reset(), env.get_action_mask()
    assert (obs.dtype, obs.shape, mask.dtype, mask.shape) == (np.int32, (4, 4, 4, 29), np.int32, (4, 16, 78))
    assert (env.source_unit_mask == mask[..., 0]).all()
    mask[mask == 0] = -9e8
    assert env.get_action_mask().min() == 0
    obs, reward, done, infos = wait(env)
    assert env.observation_space.contains(obs[0])
    assert (reward.dtype, reward.shape, done.dtype, done.shape) == (np.float64, (4,), bool, (4,))
    assert [(list(info), info["raw_rewards"].dtype) for info in infos] == [(["raw_rewards"], np.float64)] * 4
    assert isinstance(env.action_space, gym.spaces.MultiDiscrete)
    assert env.action_space.nvec.tolist() == env.action_plane_space.nvec.tolist() * 16
    assert [str(rf) for rf in env.rfs][::5] == ["WinLossRewardFunction", "ProduceCombatUnitRewardFunction"]
    assert env.getattr_depth_check("rfs", True).endswith(".MicroRTSGridModeVecEnv")
    assert env.getattr_depth_check("rfs", False) is env.getattr_depth_check("nothing", True) is None


def test_without_gym_the_spaces_are_gymnasiums(monkeypatch):
    monkeypatch.setitem(sys.modules, "gym", None)
    assert isinstance(self_play().action_space, gymnasium.spaces.MultiDiscrete)


@pytest.mark.parametrize(("shape", "dtype"), [((2, -1), np.int64), ((-1, 7), np.float32), ((-1,), np.int32)])
def test_actions_come_in_any_shape_and_need_no_mask_call(shape, dtype):
    env, action = self_play(reward_weight=np.array([10, 1, 0.3, 0.2, 1, 4])), np.zeros((2, 4, 4, 7), dtype)
    action[1, 2, 1] = [4, 0, 0, 0, 2, 3, 99]
    env.step_async(action.reshape(shape))
    assert env.step_wait()[1].tolist() == [0, 0.3]


@pytest.mark.parametrize("bad", [6, -1, 0.5, np.nan])
def test_a_bad_action_raises_and_changes_nothing(bad):
    env, action = self_play(max_steps=2), np.zeros((2, 4, 4, 7))
    action[1, 2, 2, 0] = bad
    with pytest.raises(ValueError, match=r"Row 1, the unit at \(2, 2\): component 0 is .* from 0 to 5"):
        env.step(action)
    with pytest.raises(ValueError, match="must hold 224 numbers"):
        env.step(action[0])
    assert [wait(env)[2][0] for _ in range(2)] == [False, True]


def test_reset_clears_the_step_counter():
    env = self_play(max_steps=7)
    for _ in range(4):
        wait(env)
    env.reset()
    assert np.flatnonzero([wait(env)[2][0] for _ in range(21)]).tolist() == [6, 13, 20]


def test_a_bot_game_that_ends_takes_the_next_map_and_leaves_self_play_alone(tmp_path):
    # Player 1's worker stands next to player 0's only unit, so a bot in that seat wins at once.
    (duel := tmp_path / "duel.xml").write_text(
        MAP.replace('"Base"', '"Worker"').replace('x="2" y="1"', 'x="1" y="1"')
    )
    env = MicroRTSGridModeVecEnv(
        2, 1, ai2s=[microrts_ai.workerRushAI], map_paths=[str(duel)], cycle_maps=[*SMALL, duel]
    )
    first = env.reset()
    steps = [wait(env) for _ in range(5)]
    obs, _, done, infos = steps[-1]
    assert (done.tolist(), infos[2]["raw_rewards"][0]) == ([False, False, True], -1)
    assert (obs[:2] == first[:2]).all()
    assert (obs[2] == self_play().reset()[0]).all()
    assert (env.reset() == obs).all(), "reset neither restores the first maps nor moves the cycle"


def play(env):
    rng, seen = np.random.default_rng(0), [env.reset()]
    for _ in range(90):
        action = np.zeros((env.num_envs, 16, 7), int)
        acting, chosen = sample(rng, env.get_action_mask(), 0)
        action[acting] = chosen
        seen.append(env.step(action)[0])
    return np.array(seen)


def test_a_seed_repeats_over_three_episodes_and_no_seed_does_not():
    first, again, other, unseeded, also_unseeded = (
        play(mixed(seed, max_steps=30)) for seed in (0, 0, 1, None, None)
    )
    assert (first == again).all()
    assert (first != other).any()
    assert (unseeded != also_unseeded).any()


def test_two_envs_are_independent_and_survive_copying():
    first, second = mixed(), mixed()
    first.reset()
    copy = pickle.loads(pickle.dumps(first))
    first.close()
    second.reset()
    assert (play(copy) == play(second)).all()


def test_copies_finish_the_running_games_alike_and_then_differ_unless_they_are_seeded():
    def sides_of_the_bots(env):
        """Two episodes, in which only the bots move."""
        return np.array([wait(env)[0] for _ in range(59)])

    env = mixed(None, max_steps=30)
    env.reset()
    copies = [pickle.loads(pickle.dumps(env)) for _ in range(6)]
    first, second = map(sides_of_the_bots, copies[:2])
    assert (first[:29] == second[:29]).all()
    assert (first[30:] != second[30:]).any()
    assert (play(copies[2]) != play(copies[3])).any()
    for each in copies[4:]:
        each.seed(7)
    assert (play(copies[4]) == play(copies[5])).all()


def test_bot_against_bot():
    env = MicroRTSBotVecEnv(
        [microrts_ai.passiveAI], [microrts_ai.workerRushAI], map_paths=["maps/8x8/basesWorkers8x8A.xml"]
    )
    assert env.reset().tolist() == [[1, 1]]
    steps = [env.step([[[0] * 8]]) for _ in range(185)]  # the original's length for this pair
    assert np.flatnonzero([step[2][0] for step in steps]).tolist() == [184]
    assert steps[-1][3][0]["raw_rewards"][0] == -1


def test_rendering_needs_no_display(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env = self_play()
    frame = env.render(mode="rgb_array")
    assert (frame.shape, frame.dtype, frame.any()) == ((640, 640, 3), np.uint8, True)
    if sys.platform == "linux":
        with pytest.warns(UserWarning, match="no window"):
            env.render()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: MicroRTSGridModeVecEnv(0, 1, ai2s=[microrts_ai.droplet]),
            "no droplet. The nearest is microrts_ai.tactician",
        ),
        (lambda: microrts_ai.workerRush, "Did you mean 'workerRushAI'"),
        (lambda: MicroRTSGridModeVecEnv(3, 0), "two a game"),
        (lambda: MicroRTSGridModeVecEnv(0, 2, ai2s=[microrts_ai.passiveAI]), "one bot for each"),
        (lambda: MicroRTSGridModeVecEnv(4, 0, map_paths=SMALL * 2), "1 or 4 paths"),
        (
            lambda: MicroRTSGridModeVecEnv(2, 0, map_paths=["maps/16x16/basesWorkers16x16B.xml"]),
            "16x16B.xml: cannot read",
        ),
    ],
)
def test_misuse_gets_a_clear_error(call, message):
    with pytest.raises((ValueError, AttributeError), match=message):
        call()
