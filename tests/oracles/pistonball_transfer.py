"""Plays a policy trained on the vector observation in the original and here, and fails if its returns differ.

python -m tests.oracles.pistonball_transfer RUN [--games N]
"""

import argparse

import jax
import numpy as np

from jaxenv.training import evaluate, load_policy
from tests.oracles.pistonball_original import original, position_of
from tests.oracles.significance import MOST_STANDARD_ERRORS, standard_errors_apart

OPTIONS = ("n_pistons", "continuous", "time_penalty", "random_drop", "random_rotate", "ball_friction")


def play_in_original(policy, games):
    """Each game's return."""
    game, returns = policy.env, np.zeros(games)
    env = original(
        render_mode=None, max_cycles=game.max_steps, **{name: getattr(game, name) for name in OPTIONS}
    )

    act = policy.as_function()
    look = jax.jit(lambda position: (game.observe(position), game.action_mask(position)))
    for seed in range(games):
        env.reset(seed=seed)
        while env.agents:
            actions = dict(zip(env.agents, act(*look(position_of(env))), strict=True))
            returns[seed] += env.step(actions)[1]["piston_0"]
    return returns


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run")
    parser.add_argument("--games", type=int, default=500, help="in each engine")
    args = parser.parse_args()
    policy = load_policy(args.run)
    if (
        policy.env.observation != "vector"
        or policy.agent.config.memory != "none"
        or policy.skip.mode != "off"
    ):
        parser.error("the policy must use the vector observation, with no memory and no skipping")
    here, there = (
        evaluate(policy.env, policy, games=args.games).episode_return,
        play_in_original(policy, args.games),
    )
    apart = standard_errors_apart(here, there)
    print(
        f"mean return {here.mean():.2f} here and {there.mean():.2f} in the original, "
        f"{apart:.1f} standard errors apart"
    )
    if apart > MOST_STANDARD_ERRORS:
        raise SystemExit("The returns differ")


if __name__ == "__main__":
    main()
