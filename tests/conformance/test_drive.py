import dataclasses
import os
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.drive import load_scene, logged_actions
from jaxenv.training.evaluation.matches import play_out
from tests.conformance.drive_policy import PufferPolicy, forward
from tests.conformance.drive_trace import assert_replays
from tests.drive.scenes import assert_scenes_equal
from tests.helpers import KEY

REFERENCE = os.environ.get("JAXENV_REFERENCE")
FOLDER = Path(REFERENCE or "unset", "drive")

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not REFERENCE, reason="JAXENV_REFERENCE does not name a folder of recordings"),
]

TRACES = sorted(FOLDER.glob("traces/*.npz"))
POLICIES = list(FOLDER.glob("policy/*_policy.npz"))
TWINS = [
    (path, twin)
    for path in sorted(FOLDER.glob("scenes/*.json*"))
    if (twin := path.with_name(path.name.partition(".")[0] + ".bin")).exists()
]


def scenes_like(policy):
    return sorted(FOLDER.glob(f"scenes/{policy.name.partition('_')[0]}_*.bin"))


def metrics_of(env, policy, episodes_per_scene):
    """Means over all agents."""
    levels = np.arange(env.params.levels.count).repeat(episodes_per_scene)
    played = jaxenv.Opponents(env, [policy], lineups=[[0] * env.num_players])
    metrics = play_out(played, 0 * levels, levels, KEY, None, None).metrics
    agents = (metrics["episode_length"] > 0).sum()
    return {name: values.sum() / agents for name, values in metrics.items()}


def test_recordings_are_found():
    assert TRACES, f"nothing matches {FOLDER}/traces/*.npz"


@pytest.mark.parametrize("path", TRACES, ids=lambda path: path.stem)
def test_trace_replays(path):
    assert_replays(path, FOLDER / "scenes")


@pytest.mark.parametrize(("text", "binary"), TWINS, ids=lambda path: path.name)
def test_a_json_scene_equals_its_bin(text, binary):
    assert_scenes_equal(dataclasses.replace(load_scene(text), scenario_id=""), load_scene(binary))


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
def test_the_ported_policy_gives_the_recorded_outputs(path):
    policy, recorded = PufferPolicy(path, samples=False), np.load(path.with_name("forward_check.npz"))
    memory, step = jax.vmap(policy.init)(recorded["obs"][0]), jax.jit(jax.vmap(forward, (None, 0, 0)))
    for obs, logits, value in zip(recorded["obs"], recorded["logits"], recorded["value"], strict=True):
        *found, memory = step(policy.params, memory, obs)
        np.testing.assert_allclose(found[0], logits, rtol=0, atol=5e-5)
        np.testing.assert_allclose(found[1], value, rtol=0, atol=5e-5)


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
@pytest.mark.long
def test_the_originals_policy_drives_as_well_here(path):
    """Its published results. The sampled ones are of 300 agents, and so are held to three standard errors."""
    env = jaxenv.make("drive", scenes=scenes_like(path), rules="original", end_when_respawned=False)
    best, sampled = (metrics_of(env, PufferPolicy(path, each), 1 + 5 * each) for each in (False, True))
    assert [best[name] for name in ("completion_rate", "collision_rate", "offroad_rate", "score")] == [
        1,
        0,
        0,
        1,
    ]
    assert best["episode_return"] == pytest.approx(1.07, abs=0.02)
    assert sampled["completion_rate"] >= 0.99
    assert sampled["score"] == pytest.approx(0.987, abs=3 * np.sqrt(2 * 0.987 * 0.013 / 300))


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
def test_inferred_actions_follow_real_logs(path):
    env = jaxenv.make("drive", scenes=scenes_like(path), rules="original")
    labels = jax.device_get(logged_actions(env, np.arange(env.params.levels.count)))
    assert labels.valid.sum() > 1000
    assert labels.drift[labels.valid].mean() < 0.1


@pytest.mark.parametrize("path", POLICIES, ids=lambda path: path.stem)
def test_inferred_actions_follow_real_logs_under_sound_physics(path):
    env = jaxenv.make("drive", scenes=scenes_like(path))
    labels = jax.device_get(logged_actions(env, np.arange(env.params.levels.count)))
    # More of a scene's cars are seated here, and a log may begin with a false speed that no brake could shed.
    speeds = np.asarray(env.params.levels.stacked.speeds)[..., : env.num_players]
    is_drivable = (abs(speeds[:, 10] - speeds[:, 0]) < 10).T
    assert (labels.valid & is_drivable).sum() > 1000
    assert labels.drift[labels.valid & is_drivable].mean() < 0.1
