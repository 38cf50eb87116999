"""Times the original under SuperSuit and jaxenv one after the other, with 20 pistons and 84x84 pixels.

python -m tests.oracles.pistonball_benchmark
"""

import time
from statistics import median

import jax
import numpy as np

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import describe_devices, use_all_cores
from jaxenv.core.sharding import devices_for
from jaxenv.wrappers import FrameStack
from tests.oracles.pistonball_original import original, under_supersuit

GAMES, STEPS, RUNS = 256, 20, 9


def time_original(num_frames):
    env, rng, rates = under_supersuit(original(), num_frames), np.random.default_rng(0), []
    env.reset(seed=0)
    for _ in range(1 + RUNS):
        actions, started = rng.uniform(-1, 1, (STEPS, 20, 1)).astype(np.float32), time.perf_counter()
        for action in actions:
            env.step(dict(zip(env.agents, action, strict=True)))
            if not env.agents:
                env.reset()
        rates.append(STEPS / (time.perf_counter() - started))
    return median(rates[1:])


def main():
    use_all_cores()
    game = jaxenv.make("pistonball", observation="blue", size=(84, 84))
    forms = {
        1: {"one frame": game},
        3: {
            "three frames on a new axis": FrameStack(game, 3),
            "three frames as channels": FrameStack(game, 3, concatenate=True),
        },
    }
    for num_frames, envs in forms.items():
        baseline = time_original(num_frames)
        for name, env in envs.items():
            batch = jaxenv.Batch(env, GAMES, devices=devices_for(GAMES))
            result = timing.measure(batch, jax.random.key(0), STEPS, RUNS)
            print(
                f"{name}: {result.steps_per_second:,.0f} game steps/s on {describe_devices(batch)}, "
                f"jax {jax.__version__}; the original {baseline:.1f}; "
                f"{result.steps_per_second / baseline:.0f} times; compile {result.compile_seconds:.1f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
