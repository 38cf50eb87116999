import json
import os
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxenv
from jaxenv.games.pistonball import Level
from tests.helpers import KEY
from tests.marks import long_case
from tests.pistonball.frames import assert_frames_agree

REFERENCE = os.environ.get("JAXENV_REFERENCE")
FOLDER = Path(REFERENCE or "unset", "pistonball")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings"),
]

MOST_PIXELS_OFF = {1: 0.06, 5: 0.14, 10: 1.8}  # after so many steps; the motion is chaotic
EPISODES = 2000


def recorded_episodes():
    episodes = {}
    for path in sorted(FOLDER.rglob("*.npz")):
        with np.load(path) as arrays:
            for name, array in arrays.items():
                episode, _, field = name.rpartition("/")
                episodes.setdefault(f"{path.stem}-{episode}", {})[field] = array
    return episodes


RECORDED = recorded_episodes()
RUNS = [run for path in FOLDER.glob("statistics.json") for run in json.loads(path.read_bytes())["runs"]]


def replay(episode, steps=None):
    env = jaxenv.make("pistonball", observation="vector", n_pistons=len(episode["piston_y0"]))
    x, y, *_, spin = episode["ball0"]
    state, _ = env.reset(KEY, level=Level(x, y, spin, episode["piston_y0"]))
    for action in episode["actions"][:steps]:
        state, ts = env.step(KEY, state, action[:, None])
        yield state, ts


def test_recordings_are_found():
    assert RECORDED, f"nothing matches {FOLDER}/*.npz"


@pytest.mark.parametrize("name", RECORDED)
def test_trace_agrees_for_ten_steps(name):
    episode, reward = RECORDED[name], 0
    for step, (state, ts) in enumerate(replay(episode, 10), 1):
        error = np.hypot(*(np.array(state.ball[:2]) - episode["ball"][step - 1, :2]))
        assert error <= MOST_PIXELS_OFF.get(step, MOST_PIXELS_OFF[10]), f"after step {step}"
        reward += ts.reward[0]
        # The reward counts whole pixels.
        assert abs(reward - episode["reward"][:step].sum()) <= np.ceil(error) * 100 / state.distance + 1e-4


@pytest.mark.parametrize(
    "run",
    [long_case(run) if run["arguments"] else run for run in RUNS],
    ids=lambda run: "-".join([run["policy"], *map(str, run["arguments"].values())]),
)
def test_whole_episodes_have_the_originals_statistics(run):
    options = {name.replace("max_cycles", "max_steps"): value for name, value in run["arguments"].items()}
    game = jaxenv.make("pistonball", observation="vector", **options)
    bot = run["policy"].removesuffix("_discrete").replace("heuristic", "scripted")
    env = jaxenv.Opponents(game, bot, lineups=[[0] * game.n_pistons])
    state, won = play_out(jaxenv.Batch(env, EPISODES, auto_reset=False, devices=jax.devices()), KEY)
    ours = {
        "episode_return": state.episode_return[:, 0],
        "episode_length": state.episode_length,
        "final_ball_x": state.game.inner.ball.x,
    }
    for name, values in jax.tree.map(np.float64, ours).items():
        error = np.hypot(run[name]["sem"], np.std(values) / EPISODES**0.5)
        assert abs(np.mean(values) - run[name]["mean"]) <= 3 * error, name
    pooled = (won.sum() + run["terminated_fraction"] * run["episodes"]) / (EPISODES + run["episodes"])
    error = np.sqrt(pooled * (1 - pooled) * (1 / EPISODES + 1 / run["episodes"]))
    assert abs(won.mean() - run["terminated_fraction"]) <= 3 * error


@partial(jax.jit, static_argnums=0)
def play_out(batch, key):
    def step(_, carry):
        state, ts = batch.step(carry[0], action)
        return state, carry[1] | ts.terminated[0]

    state, ts = batch.reset(key)
    action = batch.sample_action(key, ts)
    return jax.lax.fori_loop(0, batch.env.max_steps, step, (state, jnp.zeros(batch.num_envs, bool)))


@pytest.mark.skipif(not (FOLDER / "frame.png").exists(), reason="the recordings have no frame")
def test_the_recorded_frame_shows_a_position_that_we_draw_alike():
    frame = np.array(Image.open(FOLDER / "frame.png").convert("RGB"))
    pictures = (state.picture() for episode in RECORDED.values() for state, _ in replay(episode, 10))
    assert_frames_agree(min(pictures, key=lambda picture: np.count_nonzero(picture != frame)), frame)
