import copy
import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.test import api_test

from jaxenv.compat import pistonball_v6

SMALL = {"n_pistons": 2, "observation": "vector", "max_cycles": 2}


def test_a_step_after_the_end_gives_empty_results():
    env = pistonball_v6.parallel_env(**SMALL)
    with pytest.raises(RuntimeError, match="reset"):
        env.step({})
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, np.zeros(1, np.float32)))
    assert env.step({}) == ({}, {}, {}, {}, {})


def test_raw_env_can_be_subclassed_and_has_the_originals_attributes():
    class Counted(pistonball_v6.raw_env):
        turns = 0

        def step(self, action):
            self.turns += 1
            super().step(action)

    env = copy.deepcopy(Counted(9, -0.5, False, observation="vector"))
    assert (env.n_pistons, env.time_penalty, env.continuous, env.unwrapped) == (9, -0.5, False, env)
    env.max_cycles = 2
    env.reset(seed=0)
    for _ in env.agent_iter():
        env.step(None if any(env.last()[2:4]) else 1)
    assert env.turns == 9 * (2 + 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_checker_accepts_the_turn_based_form():
    env = pistonball_v6.env(**SMALL)
    assert isinstance(env.unwrapped, pistonball_v6.raw_env)
    api_test(env, 3)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_supersuits_workers_after_a_reset_work_or_name_the_line_to_add(tmp_path, start_method):
    """The order of PettingZoo's tutorial for Stable-Baselines3."""
    (tmp_path / "train.py").write_text(f"""
import multiprocessing, supersuit
from jaxenv.compat import pistonball_v6
if __name__ == "__main__":
    multiprocessing.set_start_method("{start_method}")
    game = pistonball_v6.parallel_env(**{SMALL})
    game.reset(seed=0)
    envs = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(game), 2, num_cpus=2)
    try:
        print("rows", len(envs.reset()[0]))
    finally:
        envs.close()
""")
    result = subprocess.run(
        [sys.executable, tmp_path / "train.py"], capture_output=True, text=True, timeout=300
    )
    expected = "rows 4" if start_method == "spawn" else 'multiprocessing.set_start_method("spawn")'
    assert expected in result.stdout + result.stderr
