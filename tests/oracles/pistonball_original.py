"""The original Pistonball, which the dev extra installs from PyPI."""

import os

import numpy as np

from jaxenv.games.pistonball import Ball, PistonballState


def original(**options):
    """Its parallel form. Without a render mode its observations would be frozen."""
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    from pettingzoo.butterfly.pistonball.pistonball import parallel_env

    return parallel_env(**{"render_mode": "rgb_array", **options})


def position_of(env):
    """Where its ball and pistons stand, as enough of one of our states to draw and observe."""
    ball, pistons = env.unwrapped.ball, env.unwrapped.pistonList
    figures = np.array([*ball.position, *ball.velocity, ball.angle, ball.angular_velocity], np.float32)
    return PistonballState(
        Ball(*figures), np.array([each.position.y for each in pistons], np.float32), None, None
    )


def under_supersuit(env, num_frames, **resize_options):
    """The usual preprocessing: the blue channel at 84x84, and a stack of frames."""
    import supersuit

    env = supersuit.resize_v1(supersuit.color_reduction_v0(env, mode="B"), 84, 84, **resize_options)
    return supersuit.frame_stack_v1(env, num_frames) if num_frames > 1 else env
