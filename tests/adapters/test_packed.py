"""Packed rows: every row is a live agent, and its episodes are those of the game."""

import copy
from dataclasses import dataclass
from typing import ClassVar

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector

import jaxenv
from jaxenv import samplers
from jaxenv.adapters.gymnasium import VectorEnv
from tests.helpers import assert_trees_equal
from tests.nmmo.worlds import OPTIONS as SMALL_WORLD
from tests.toys import NEVER, Dot, Fuses

pytestmark = pytest.mark.filterwarnings("error")

NEXT, SAME, DISABLED = AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED
STAND_IN_ACTION = 3
ONLY_PACKED = ("slot", "player", "joined_at")


@dataclass(frozen=True)
class Counter(jaxenv.Policy):
    """Plays STAND_IN_ACTION for as long as its memory has counted the episode's steps rightly."""

    views_state: ClassVar[bool] = True

    def init(self, key):
        return jnp.int32(0)

    def act(self, params, memory, key, view):
        return jnp.where(memory == view.state.steps, STAND_IN_ACTION, 0), memory + 1


@dataclass(frozen=True, kw_only=True)
class Ragged(Fuses):
    """It has padding, early deaths, a level with nobody on it, and a time limit."""

    levels: tuple[tuple[int, ...], ...] = ((2, 5, 0, 0), (1, 0, 0, 0), (4, NEVER, 3, 6), (0, 0, 0, 0))
    stand_in: ClassVar[str] = "counter"

    @property
    def bots(self):
        return {"counter": Counter()}


def play(envs, steps, seed=0):
    """`(obs, reward, terminated, truncated, info)` of each step on which the rows' actions count."""
    rng = np.random.default_rng(seed)
    results = []
    for _ in range(steps):
        results.append(envs.step(rng.integers(0, 3, envs.num_envs)))
        ended = results[-1][2] | results[-1][3]
        if envs.metadata["autoreset_mode"] is DISABLED and ended.any():
            results.append(envs.reset(options={"reset_mask": ended}))
    return results


@pytest.mark.parametrize("mode", AutoresetMode)
def test_each_row_follows_one_agent_from_its_joining_to_its_end(mode):
    envs, rng = VectorEnv(Ragged(), 2, mode), np.random.default_rng(0)
    obs, info = envs.reset(seed=0)
    ended, returns, lengths = np.zeros(8, bool), np.zeros(8), np.zeros(8, int)
    joined_at, late_joiners, endings = info["joined_at"], 0, 0
    for _ in range(60):
        action, before = rng.integers(0, 3, 8), obs
        obs, reward, terminated, truncated, info = envs.step(action)
        acted = ~ended
        ended = terminated | truncated
        assert not (ended & ~acted).any()
        assert (reward == (1 + action) * acted).all()
        returns, lengths = returns + reward, lengths + acted

        for row in np.flatnonzero(acted):
            is_replaced = mode is SAME and ended[row]
            seen = info["final_obs"][row] if is_replaced else {name: obs[name][row] for name in obs}
            figures = info["final_info"] if is_replaced else info
            assert (seen["luck"] == before["luck"][row]).all()
            assert seen["step"] == joined_at[row] + lengths[row]
            assert seen["total"] == before["total"][row] + action[row]
            assert terminated[row] == (seen["step"] == seen["fuse"])
            assert truncated[row] == (seen["step"] == 7 and not terminated[row])
            assert (figures["episode_return"][row], figures["episode_length"][row]) == (
                returns[row],
                lengths[row],
            )

        endings += ended.sum()
        is_new = ~acted if mode is NEXT else ended
        if mode is DISABLED and ended.any():
            obs, info = envs.reset(options={"reset_mask": ended})
        ended = ended & (mode is NEXT)
        joined_at = np.where(is_new, info["joined_at"], joined_at)
        returns, lengths = returns * ~is_new, lengths * ~is_new
        assert (obs["step"] == joined_at)[is_new].all()
        assert (obs["total"] == STAND_IN_ACTION * joined_at)[is_new].all()
        assert (obs["fuse"] > obs["step"])[~ended].all()
        assert info["active"][~ended & info["_active"]].all()
        late_joiners += (joined_at[is_new] > 0).sum()
    assert endings > 80
    assert late_joiners > 5


def test_no_two_rows_play_one_agent_and_only_one_game_lacks_rows():
    envs = VectorEnv(Ragged(), 3, SAME)
    envs.reset(seed=1)
    for obs, *_, info in play(envs, 40):
        assert len({*zip(info["slot"], info["player"], strict=True)}) == 12
        slots, first_rows, counts = np.unique(info["slot"], return_index=True, return_counts=True)
        fuses = np.array(Ragged().levels)[info["level"][first_rows]]
        alive = (fuses > obs["step"][first_rows, None]).sum(axis=1)
        assert (counts < alive).sum() <= 1
        assert len(np.unique(obs["luck"][first_rows, 0])) == len(slots)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_players_who_start_and_end_together_keep_their_rows(mode):
    def results(packed):
        envs = VectorEnv(Fuses(levels=((2, 2), (3, 3), (NEVER, NEVER))), 3, mode, packed=packed)
        resets = {"seed": [None, 4, None]}, {"options": {"level": 1}}, {"seed": 2}, {}
        played = [envs.reset(seed=0), *play(envs, 12)]
        for arguments in resets:
            played += [envs.reset(**arguments), *play(envs, 4)]
        return [(*each[:-1], shared_part(each[-1])) for each in played]

    def shared_part(info):
        kept = {name: value for name, value in info.items() if name.lstrip("_") not in ONLY_PACKED}
        if "final_info" in kept:
            kept |= {"final_info": shared_part(kept["final_info"]), "final_obs": list(kept["final_obs"])}
        return kept

    assert_trees_equal(results(True), results(False))


@pytest.mark.parametrize("mode", [NEXT, SAME])
def test_the_stock_statistics_are_the_true_ones(mode):
    if mode is SAME and gymnasium.__version__.startswith("1.3."):
        pytest.skip("Gymnasium 1.3 drops a step from each episode in this mode")
    envs = vector.RecordEpisodeStatistics(VectorEnv(Ragged(), 2, mode))
    envs.reset(seed=0)
    for *_, terminated, truncated, info in play(envs, 40):
        true, ended = info.get("final_info", info), terminated | truncated
        if ended.any():
            assert (info["episode"]["r"] == true["episode_return"])[ended].all()
            assert (info["episode"]["l"] == true["episode_length"])[ended].all()
    assert max(envs.length_queue) == 7


def test_a_seed_alone_decides_what_follows_however_many_slots_were_added():
    fresh, used = (
        VectorEnv(Ragged(), 2, SAME, device_arrays=True),
        VectorEnv(Ragged(), 2, SAME, device_arrays=True),
    )
    used.reset(seed=5, options={"level": 1})
    assert used.games.batch.num_envs >= 8
    assert_trees_equal(*([envs.reset(seed=0), *play(envs, 20)] for envs in (fresh, used)))


def test_chosen_levels_fill_all_rows_of_that_reset_and_no_later_one():
    envs = VectorEnv(Ragged(), 2, SAME, sampler=samplers.Fixed(0))
    assert envs.reset(seed=0, options={"level": 1})[1]["level"].tolist() == [1] * 8
    assert envs.step(np.zeros(8, int))[-1]["level"].tolist() == [0] * 8


def test_added_slots_take_the_levels_of_the_games_that_they_copy():
    envs = VectorEnv(Ragged(), 2, SAME, sampler=samplers.Fixed([0, 1]))
    envs.reset(seed=0)
    assert all((info["level"] == info["slot"] % 2).all() for *_, info in play(envs, 10))


def test_a_partial_reset_takes_whole_games_and_leaves_the_rest():
    envs = VectorEnv(Ragged(), 2, sampler=samplers.Fixed(0))
    _, info = envs.reset(seed=0)
    obs = envs.step(np.zeros(8, int))[0]
    with pytest.raises(ValueError, match="all rows of a game"):
        envs.reset(options={"reset_mask": np.arange(8) == 0})
    first_game = info["slot"] == 0
    after, _ = envs.reset(options={"reset_mask": first_game})
    assert (after["step"] == ~first_game).all()
    assert ((after["luck"] == obs["luck"])[:, 0] == ~first_game).all()


def test_copies_do_not_share_the_episodes_that_were_started_ahead():
    envs = VectorEnv(Ragged(), 1, SAME, sampler=samplers.Fixed(1))
    envs.reset(seed=0)
    copies = envs, copy.deepcopy(envs), copy.deepcopy(envs)
    assert len({luck for each in copies for luck in each.step(np.zeros(4, int))[0]["luck"][:, 0]}) == 12


def test_levels_with_nobody_on_them_are_an_error_and_no_endless_loop():
    with pytest.raises(ValueError, match="is alive at the start"):
        VectorEnv(Ragged(), 1, sampler=samplers.Fixed(3)).reset(seed=0)


def test_a_game_with_one_learner_has_nothing_to_pack():
    assert "slot" not in VectorEnv(Dot(), 2).reset(seed=0)[1]


@pytest.mark.slow
def test_drives_rows_are_all_cars_and_no_episode_is_longer_than_the_limit():
    game = jaxenv.make("drive", scenes="generated:6", max_steps=3, max_controlled=14, road_rows=8)
    envs = vector.RecordEpisodeStatistics(VectorEnv(game, 1, render_mode="rgb_array"))
    envs.reset(seed=0)
    assert all(envs.step(np.full(14, 45))[0].any(axis=1).all() for _ in range(20))
    assert set(envs.length_queue) == {3}
    assert len(envs.render()) == 14


@pytest.mark.slow
def test_neural_mmos_dead_give_way_to_the_living():
    envs = VectorEnv("nmmo", 1, SAME, **{**SMALL_WORLD, "max_steps": 60}, disabled=["combat", "item"])
    envs.reset(seed=0)
    envs.action_space.seed(0)
    infos = [envs.step(envs.action_space.sample())[-1] for _ in range(50)]
    assert all(info["active"].all() for info in infos)
    assert any(info["joined_at"].any() for info in infos)
