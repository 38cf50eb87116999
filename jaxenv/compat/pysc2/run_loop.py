"""Letting agents play."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any


def run_loop(agents: Sequence[Any], env: Any, max_frames: int = 0, max_episodes: int = 0) -> None:
    """Play until either limit, or until Ctrl-C, and print the speed.

    Args:
        agents: One for each of the environment's, with the methods of `BaseAgent`.
        env: An `SC2Env`, or a wrapper round one.
        max_frames: The most TimeSteps that each agent is given in all, or 0 for any number.
        max_episodes: Likewise, the most episodes.
    """
    for agent, *specs in zip(agents, env.observation_spec(), env.action_spec(), strict=False):
        agent.setup(*specs)
    began, frames = time.perf_counter(), 0
    with contextlib.suppress(KeyboardInterrupt):
        for _ in itertools.islice(_frames(agents, env, max_episodes), max_frames or None):
            frames += 1
    seconds = time.perf_counter() - began
    print(f"Played {frames} steps in {seconds:.3f} s, which is {frames / seconds:.1f} a second")


def _frames(agents: Sequence[Any], env: Any, max_episodes: int) -> Iterator[None]:
    """It pauses whenever the agents have seen a TimeStep, which includes each episode's last."""
    for _ in range(max_episodes) if max_episodes else itertools.count():
        timesteps = env.reset()
        for agent in agents:
            agent.reset()
        while True:
            chosen = [agent.step(timestep) for agent, timestep in zip(agents, timesteps, strict=False)]
            yield
            if timesteps[0].last():
                break
            timesteps = env.step(chosen)
