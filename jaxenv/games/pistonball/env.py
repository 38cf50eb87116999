"""Pistonball as an Environment."""

from dataclasses import dataclass
from typing import Any, ClassVar

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Environment, Feedback, Policy, specs
from jaxenv.games.pistonball import observation, rules
from jaxenv.games.pistonball.bots import Scripted, Still
from jaxenv.games.pistonball.config import (
    BALL_RADIUS,
    HIGHEST,
    LOWEST,
    MAX_PISTONS,
    STROKE,
    SUBSTEP_SECONDS,
    VIEW_SIZE,
    WALL,
    Observation,
)
from jaxenv.games.pistonball.levels import Level, random_level
from jaxenv.games.pistonball.observation import BALL_FEATURES, VECTOR_LIMIT, VECTOR_SIZE, screen_size
from jaxenv.games.pistonball.render import render
from jaxenv.games.pistonball.state import Ball, PistonballParams, PistonballState
from jaxenv.kit import require_bool, require_int, require_number, set_options


@dataclass(frozen=True, kw_only=True)
class Pistonball(Environment[PistonballState, PistonballParams]):
    """A row of pistons works together to roll a ball from the right wall to the left."""

    max_steps: int = 125
    """The steps after which an episode is truncated. It is the original's `max_cycles`."""

    n_pistons: int = 20
    """The number of players, from 2 to 1,000."""

    continuous: bool = True
    """Whether an action is `float32[1]` from -1 (down) to 1 (up), or 0, 1 or 2 for down, still and up."""

    time_penalty: float = -0.1
    """It is added to the reward of every step on which the ball does not arrive."""

    random_drop: bool = True
    """Whether the ball starts at a random place near the right wall."""

    random_rotate: bool = True
    """Whether the ball starts with a random spin."""

    ball_mass: float = 0.75
    """It changes nothing, as in the original, because all that the ball touches is immovable."""

    ball_friction: float = 0.3
    """The ball's coefficient of friction."""

    ball_elasticity: float = 1.5
    """It changes nothing, as in the original, because it is multiplied by the surfaces' zero."""

    observation: Observation = "pixels"
    """Whether a piston sees its strip of the screen in colour, as luminance or in blue, or a vector."""

    size: tuple[int, int] = VIEW_SIZE
    """The height and width of each piston's pixels, up to the default."""

    version: ClassVar[int] = 1
    view_options: ClassVar[tuple[str, ...]] = ("observation", "size")
    params_options: ClassVar[tuple[str, ...]] = (
        *("max_steps", "time_penalty", "ball_friction"),
        *("ball_mass", "ball_elasticity"),  # which nothing reads
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.shape(self.size) != (2,):
            raise ValueError(f"size must be a height and a width, not {self.size!r}")
        checked = {
            "n_pistons": require_int("n_pistons", self.n_pistons, 2, MAX_PISTONS),
            "ball_mass": require_number("ball_mass", self.ball_mass, 1e-9),
            "ball_elasticity": require_number("ball_elasticity", self.ball_elasticity, 0),
            "size": tuple(map(require_int, ("size's height", "size's width"), self.size, (1, 1), VIEW_SIZE)),
        }
        for name in ("time_penalty", "ball_friction"):
            checked[name] = require_number(name, getattr(self, name), *PistonballParams.limits[name])
        for name in ("continuous", "random_drop", "random_rotate"):
            checked[name] = require_bool(name, getattr(self, name))
        set_options(self, **checked)
        if self.observation == "vector" and self.size != VIEW_SIZE:
            raise ValueError('size is for pixels, and observation is "vector"')

    @property
    def num_players(self) -> int:
        return self.n_pistons

    @property
    def teams(self) -> tuple[int, ...]:
        return (0,) * self.n_pistons

    @property
    def observation_spec(self) -> specs.Box:
        if self.observation == "vector":
            return specs.Box(-VECTOR_LIMIT, VECTOR_LIMIT, (VECTOR_SIZE,))
        return specs.Box(0, 255, (*self.size, 3 if self.observation == "pixels" else 1), np.uint8)

    @property
    def global_observation_spec(self) -> specs.Box:
        own = self.observation_spec
        if self.observation == "vector":
            return specs.Box(own.low, own.high, (BALL_FEATURES + self.n_pistons,), shared=True)
        shape = (*screen_size(self.n_pistons, self.size), own.shape[-1])
        return specs.Box(0, 255, shape, np.uint8, shared=True)

    @property
    def action_spec(self) -> specs.Spec:
        return specs.Box(-1, 1, (1,)) if self.continuous else specs.Discrete(3, noop=1)

    @property
    def render_fps(self) -> float:
        """How many steps make a second of video."""
        return 20

    @property
    def bots(self) -> dict[str, Policy]:
        return {**super().bots, "scripted": Scripted(self.continuous), "still": Still(self.continuous)}

    def make_params(self) -> PistonballParams:
        values: Any = np.array([self.time_penalty, self.ball_friction], np.float32)
        return PistonballParams(*values)

    def start(self, key: jax.Array, level: Level | None, params: PistonballParams) -> PistonballState:
        if level is None:
            level = random_level(key, self.n_pistons, self.random_drop, self.random_rotate)
        x, y, spin, pistons = (jnp.asarray(value, jnp.float32) for value in level)
        if pistons.shape != (self.n_pistons,):
            raise ValueError(f"The level's pistons must have shape {(self.n_pistons,)}, not {pistons.shape}")
        zero = jnp.float32(0)
        return PistonballState(
            ball=Ball(x, y, vx=zero, vy=zero, angle=zero, spin=spin),
            pistons=pistons,
            contacts=rules.no_contacts(),
            distance=jnp.maximum(_left_edge(x) - WALL, 1),
        )

    def transition(
        self, key: jax.Array, state: PistonballState, action: jax.Array, params: PistonballParams
    ) -> tuple[PistonballState, Feedback]:
        """Move the pistons and the ball, and pay its progress as a percentage of its first distance."""
        chex.assert_shape(action, (self.n_pistons, 1) if self.continuous else (self.n_pistons,))
        lift = action[:, 0] if self.continuous else (action - 1).astype(jnp.float32)
        pistons = jnp.clip(state.pistons - STROKE * lift, HIGHEST, LOWEST)
        ball, contacts = rules.roll(state.ball, state.contacts, state.pistons, pistons, params.ball_friction)
        edge = _left_edge(ball.x)
        arrived = edge + ball.vx * SUBSTEP_SECONDS <= WALL + 1
        progress = 100 * (_left_edge(state.ball.x) - edge) / state.distance
        reward = progress + jnp.where(arrived, 0, params.time_penalty)
        return state.replace(ball=ball, pistons=pistons, contacts=contacts), Feedback(reward, arrived)

    @jax.named_scope("observe")
    def observe(self, state: PistonballState, params: PistonballParams | None = None) -> jax.Array:
        if self.observation == "vector":
            return observation.vectors(state)
        return observation.strips(state, self.size, self.observation)

    @jax.named_scope("global_observation")
    def global_observation(self, state: PistonballState, params: PistonballParams | None = None) -> jax.Array:
        if self.observation == "vector":
            return observation.global_vector(state)
        return observation.screen(state, self.size, self.observation)

    def render(self, state: PistonballState, *, params: PistonballParams | None = None) -> np.ndarray:
        return render(state, self)

    def reward_parts(
        self,
        before: PistonballState,
        action: Any,
        after: PistonballState,
        feedback: Feedback,
        params: PistonballParams,
    ) -> dict[str, jax.Array]:
        """A tick's reward, as the ball's `progress` and the penalty for `time`."""
        penalty = jnp.where(feedback.terminated, 0, params.time_penalty)
        return {"progress": feedback.reward - penalty, "time": penalty}


def _left_edge(x: jax.Array) -> jax.Array:
    """The x of the ball's left edge, in whole pixels and never within the wall, as the rewards measure it."""
    return jnp.maximum(jnp.trunc(x - BALL_RADIUS), WALL)
