from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, Opponents
from jaxenv.testing import check_env
from jaxenv.wrappers.seating import CALLER
from tests.helpers import KEY, assert_trees_equal, rollout, slots
from tests.marks import long_case
from tests.toys import TOYS, Fuses


@dataclass(frozen=True)
class Constant(jaxenv.Policy):
    """A network in miniature: its one weight is its action."""

    action: int

    @property
    def params(self):
        return np.int32(self.action)

    def act(self, params, memory, key, view):
        return params, memory


class Counter(jaxenv.Policy):
    def init(self, key):
        return 0

    def act(self, params, memory, key, view):
        return memory, memory + 1


class Seat(jaxenv.Policy):
    views_state = True

    def act(self, params, memory, key, view):
        return view.player + view.state.steps, memory


def actions_of(ts):
    return ts.reward - 1


def test_a_seat_that_is_handed_over_is_inactive_and_keeps_its_rewards_and_flags():
    _, ts = rollout(Batch(Opponents(Fuses(), Constant(3), seat=1), 2), 3)
    assert ts.active.all(axis=(0, 2)).tolist() == ts.active.any(axis=(0, 2)).tolist() == [False, True]
    assert (actions_of(ts)[:, 0] == 3).all()
    assert ts.terminated[-1].all()


def test_what_the_caller_sends_for_a_scripted_seat_is_ignored():
    env = Opponents(Fuses(), Constant(2))
    _, ts = env.step(KEY, env.reset(KEY)[0], np.array([1, 99], np.int8))
    assert actions_of(ts).tolist() == [1, 2]
    assert not ts.info["invalid_action"].any()


def test_one_batch_mixes_opponents_seats_and_self_play_anew_for_each_episode():
    env = Opponents(Fuses(), [Constant(1), Constant(2), None], weights=[1, 1, 2], seat="any")
    batch = Batch(env, 600)
    state, first = batch.reset(KEY)
    history = []
    for _ in range(4):
        state, ts = batch.step(state, np.zeros((2, 600), np.int32))
        history.append(ts)
    lineups = np.array(env.lineups)[history[0].info["lineup"]].T
    assert (actions_of(history[0]) == lineups + 1).all()
    assert (first.active == (lineups == CALLER)).all()
    np.testing.assert_allclose(
        np.bincount(history[0].info["lineup"]) / 600, [1 / 8] * 4 + [1 / 4] * 2, atol=0.05
    )
    assert (history[2].info["lineup"] == history[0].info["lineup"]).all()
    assert (history[3].info["lineup"] != history[0].info["lineup"]).mean() > 0.5


def test_when_a_bot_game_ends_a_running_self_play_game_is_untouched():
    env = Opponents(Fuses(levels=((1, 1), (5, 5))), [Constant(1), None])
    batch = Batch(env, 2)
    state, _ = batch.reset(KEY, level_ids=[0, 1])
    state = state.replace(game=env.with_lineup(state.game, np.array([0, 1])))
    after, ts = batch.step(state, np.zeros((2, 2), np.int32))
    assert ts.first[0].tolist() == [True, False]
    assert actions_of(ts).tolist() == [[0, 0], [1, 0]]
    assert_trees_equal(
        slots(after.game, 1),
        slots(Batch(env, 2, auto_reset=False).step(state, np.zeros((2, 2), int))[0].game, 1),
    )


def test_memory_is_kept_within_an_episode_and_cleared_after_it():
    _, ts = rollout(Batch(Opponents(Fuses(), Counter()), 1), 6)
    assert actions_of(ts)[:, 1, 0].tolist() == [0, 1, 2, 0, 1, 2]


def test_a_bot_views_the_state_from_each_of_its_seats():
    env = Opponents(Fuses(levels=((2, 2, 2),)), [Seat()], lineups=[[0, CALLER, 0]])
    _, ts = rollout(Batch(env, 1), 2)
    assert actions_of(ts)[:, ::2, 0].tolist() == [[0, 2], [1, 3]]


def test_weights_of_policies_and_lineups_change_through_params():
    env = Opponents(Fuses(), [Constant(1), Constant(2)])
    opponents = env.params.opponents.replace(
        weights=jnp.array([0.0, 1.0]), policies=(jnp.int32(1), jnp.int32(3))
    )
    _, ts = rollout(Batch(env, 20), 4, params=env.params.replace(opponents=opponents))
    assert (actions_of(ts)[:, 1] == 3).all()


def test_a_policy_that_no_slot_draws_never_runs():
    calls = []

    class Watched(jaxenv.Policy):
        def act(self, params, memory, key, view):
            step = view.obs["step"]
            return jax.pure_callback(
                lambda step: calls.append(step) or step, step, step, vmap_method="sequential"
            ), memory

    env = Opponents(Fuses(), [Constant(1), Watched()], weights=[1, 0])
    rollout(Batch(env, 8), 3)
    assert not calls
    rollout(
        Batch(env, 8),
        3,
        params=env.params.replace(opponents=env.params.opponents.replace(weights=jnp.ones(2))),
    )
    assert calls


@pytest.mark.parametrize("name", ["crowd", long_case("drift")])
@pytest.mark.slow
def test_the_wrapper_keeps_the_contract(name):
    check_env(Opponents(TOYS[name], ["random", None]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": "randon"}, "Did you mean 'random'"),
        ({"policies": [3]}, "a Policy, a bot's name or None"),
        ({"policies": "random", "seat": 2}, "seat"),
        ({"policies": "random", "weights": [1, 2]}, "Expected 1 weights"),
        ({"policies": "random", "lineups": [[0]]}, "each of 2 players"),
        ({"policies": "random", "lineups": [[0, 1]]}, "from -1 to 0"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Opponents(Fuses(), **options)


def test_a_family_is_traced_as_one_policy_and_each_member_keeps_its_weights():
    traced = set()

    class Kin(Constant):
        family = "kin"

        def act(self, params, memory, key, view):
            traced.add(self.action)
            return params, memory

    env = Opponents(Fuses(), [Kin(1), Kin(2), Kin(3)], lineups=[[2, 1], [CALLER, 0], [1, 1]])
    _, ts = rollout(Batch(env, 30), 1)
    seating = env.seating[ts.info["lineup"][0]].T
    assert set(ts.info["lineup"][0]) == {0, 1, 2}
    assert (actions_of(ts)[0] == seating + 1)[seating != CALLER].all()
    assert traced == {1}
