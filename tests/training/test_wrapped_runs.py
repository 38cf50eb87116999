"""A policy that was trained through wrappers plays through them wherever it is seated."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import specs, viewer, wrappers
from jaxenv.cli.main import main
from jaxenv.training import evaluate, evaluate_run, load_config, load_policy, read_metrics
from tests.helpers import KEY, assert_trees_equal
from tests.training.games import Cues, Shifted
from tests.training.small_runs import small_config, small_run

HIDDEN = {"name": "cues", "hidden": True}
WRAPPERS = [
    {"name": "frame_stack", "num_frames": 3, "padding": "zeros"},
    {"name": "shifted", "shift": 2},
    {"name": "rescale", "low": 100, "high": 101},
    "normalize_observation",
    "normalize_reward",
]
WRAPPED = {
    "game": HIDDEN,
    "wrappers": WRAPPERS,
    "league": {"opponents": "random", "past": 1, "snapshot_every": 5},
}


class Paid(jaxenv.WrapperState):
    reward: jax.Array  # float32[player]


@dataclasses.dataclass(frozen=True)
class ShowsLastReward(jaxenv.StatefulWrapper):
    observation_spec = specs.Box(0, 1, ())

    def start(self, key, level, params):
        return Paid.around(super().start(key, level, params), reward=jnp.zeros(2))

    def transition(self, key, state, action, params):
        after, feedback = super().transition(key, state, action, params)
        return after.replace(reward=feedback.reward), feedback

    def observe(self, state, params):
        return state.reward


@dataclasses.dataclass(frozen=True)
class Searches(jaxenv.Policy):
    """It tries each action in turn until one has paid, so it earns 3, 2 or 1."""

    env: jaxenv.Environment

    @property
    def wrapped(self):
        return self.env

    def init(self, key):
        return jnp.int32(-1)

    def act(self, params, memory, key, view):
        action = memory + (view.obs == 0)
        return action, action


@pytest.mark.parametrize("played", [Cues(), ShowsLastReward(Cues()), wrappers.Cast(Cues(), "uint8")], ids=str)
def test_a_policys_wrappers_see_each_steps_feedback_and_convert_its_action_once(played):
    policy = Searches(Shifted(ShowsLastReward(Cues()), shift=1))
    env = jaxenv.Opponents(jaxenv.FrameSkip(played, 3), policy)
    batch = jaxenv.Batch(env, 12, auto_reset=False)
    state, _ = batch.reset(KEY)
    _, ts = batch.step(state, np.zeros((2, 12), np.int32))
    cues = env.unwrap(state.game).cue[:, 1]
    assert len(set(cues.tolist())) == 3
    assert ts.reward[1].tolist() == (3 - (cues + 1) % 3).tolist()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = tmp_path_factory.mktemp("wrapped") / "run"
    small_run(run, 60, **WRAPPED)
    return run


@pytest.mark.slow
def test_a_loaded_policy_sees_what_it_saw_in_training(run):
    policy = load_policy(run)
    assert policy.env == Cues(hidden=True)
    assert evaluate(policy.env, policy, "random", 100).episode_return.mean() > 0.9, "chance is a third"
    assert viewer.record(policy.env, [policy]).steps == 3
    assert load_config(run / "config.toml").wrappers == small_config(**WRAPPED).wrappers


@pytest.mark.long
def test_a_run_without_wrappers_can_have_it_as_an_opponent_and_resume(run, tmp_path):
    for updates in (1, 2):
        small_run(tmp_path / "run", updates, resume=True, game=HIDDEN, league={"opponents": str(run)})
    assert all(row[f"win_rate/{run}"] < 0.1 for row in read_metrics(tmp_path / "run"))


@pytest.mark.slow
def test_the_statistics_are_resumed(run, tmp_path):
    stopping = WRAPPED | {"run": {"max_minutes": 1e-9}}  # after one update
    small_run(tmp_path / "run", 60, **stopping)
    resumed = small_run(tmp_path / "run", 60, resume=True, **WRAPPED)
    assert_trees_equal(resumed.weights, load_policy(run).weights)


@pytest.mark.slow
def test_as_a_function_it_takes_numpy_rows_and_normalises_them(run):
    act = load_policy(run).as_function()
    cues = np.arange(30) % 3
    frames = np.full((30, 3, 3), 100.0)
    frames[np.arange(30), 0, cues] = 101
    action = act(frames, np.ones((30, 3), int))
    assert isinstance(action, np.ndarray)
    assert np.mean(action == (cues + 2) % 3) > 0.9
    assert act(frames[0], [False, True, False]) == 1
    mistakes = {
        r"obs must have shape \(3, 3\)": lambda: act(frames[0, :2], np.ones(3)),
        "obs has values from 0.0 to 1.0": lambda: act(frames[0] - 100, np.ones(3)),
        "action_mask must have the structure": lambda: act(frames[0]),
        "seat must be an integer from 0 to 1": lambda: act(frames[0], np.ones(3), seat=2),
    }
    for message, call in mistakes.items():
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.slow
def test_as_a_function_it_remembers_until_an_episode_begins(tmp_path):
    act = small_run(tmp_path / "run", game=HIDDEN, network={"kind": "recurrent"}).as_function()
    mask = np.tile([1, 1, 1, 0], (30, 1))
    for shift in (0, 1):
        cues = (np.arange(30) + shift) % 3
        act(np.eye(3)[cues], mask, first=True)
        last = [act(np.zeros((30, 3)), mask) for _ in range(2)][-1]
        assert np.mean(last == cues) > 0.85
    with pytest.raises(ValueError, match="remembers 30 rows and got 1"):
        act(np.zeros(3), mask[0])


@pytest.mark.slow
def test_a_game_that_is_registered_with_wrappers_trains_and_is_watched(tmp_path):
    small_run(tmp_path / "run", game={"name": "shifted_cues"}, league={"opponents": "random"})
    assert evaluate_run(tmp_path / "run", "random", 40).episode_return.mean() > 2.8
    files = ["--out", str(tmp_path / "page.html"), "--save-replay", str(tmp_path / "game.replay")]
    assert main(["watch", str(tmp_path / "run"), *files]) == 0
    assert viewer.load_replay(tmp_path / "game.replay").returns.sum() >= 5


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"wrappers": ["framestack"]}, "Unknown wrapper 'framestack'. Did you mean 'frame_stack'"),
        ({"wrappers": [{"name": "frame_stack", "frames": 2}]}, "Did you mean 'num_frames'"),
        ({"wrappers": ["resize"]}, "The wrapper 'resize' needs the option 'height'"),
        ({"wrappers": ["normalize_reward", "flatten"]}, "so they come last"),
        ({"wrappers": ["normalize_reward"] * 2}, "a normaliser twice"),
        ({"wrappers": [{"name": "normalize_reward", "frozen": True}]}, "cannot be frozen"),
    ],
)
def test_a_mistake_in_the_wrappers_is_named(tables, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path / "run", **tables)
