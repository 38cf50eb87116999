"""Small games with the shapes of the real ones."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import specs

NEVER = 10**6


class FuseState(jaxenv.State):
    fuses: jax.Array  # int32[player]
    luck: jax.Array  # int32[]
    total: jax.Array  # int32[player]


@dataclass(frozen=True, kw_only=True)
class Fuses(jaxenv.Environment):
    """Each player ends on the step that its level names, and 0 is padding. A reward is 1 plus the action."""

    levels: tuple[tuple[int, ...], ...] = ((3, 3),)
    max_steps: int = 7

    @property
    def num_players(self):
        return len(self.levels[0])

    @property
    def observation_spec(self):
        number = specs.Box(0, 2**30, (), np.int32)
        return {
            "step": number,
            "fuse": number,
            "total": number,
            "luck": specs.Box(0, 2**30, (2,), np.int32, shared=True),
        }

    @property
    def action_spec(self):
        return specs.Discrete(4)

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelPool(np.array(self.levels, np.int32)))

    def start(self, key, level, params):
        luck = jax.random.randint(key, (), 0, 2**29, jnp.int32)
        return FuseState(level, luck, jnp.zeros_like(level), done=level == 0)

    def transition(self, key, state, action, params):
        noise = jax.random.randint(key, (), 0, 1000, jnp.int32)
        feedback = jaxenv.Feedback(
            1 + action, terminated=state.steps + 1 >= state.fuses, info={"noise": noise}
        )
        return state.replace(total=state.total + action), feedback

    def observe(self, state, params):
        step, luck = jnp.full(self.num_players, state.steps), jnp.stack([state.luck, state.luck + 1])
        return {"step": step, "fuse": state.fuses, "total": state.total, "luck": luck}

    def action_mask(self, state, params):
        return jnp.broadcast_to(jnp.arange(4) != state.steps % 4, (self.num_players, 4))


@dataclass(frozen=True, kw_only=True)
class Blanks(Fuses):
    """Padding and the dead see a `fuse` of zero, and a batch writes only the rows of it that may change."""

    levels: tuple[tuple[int, ...], ...] = ((1, 4), (2, 0), (NEVER, 2))
    max_steps: int = 5

    def sees(self, state):
        return state.fuses >= jnp.maximum(state.steps, 1)[..., None]

    def observe(self, state, params):
        return {**super().observe(state, params), "fuse": state.fuses * self.sees(state)}

    def rewritten(self, states, before):
        return self.sees(states) | self.sees(before)

    def reobserve_batch(self, states, params, before, obs):
        new = self.observe_batch(states, params)
        return {**new, "fuse": jnp.where(self.rewritten(states, before).T, new["fuse"], obs["fuse"])}


class LeavesStaleRows(Blanks):
    """A broken game, whose dead keep their last `fuse` wherever the last observation is written over."""

    def rewritten(self, states, before):
        return self.sees(states)


def crowd():
    """128 players who die at different times, with some padding that differs by level."""
    fuses = np.random.default_rng(0).integers(0, [[5], [7], [12]], (3, 128))
    return Fuses(levels=tuple(map(tuple, fuses.tolist())), max_steps=9)


class DriftState(jaxenv.State):
    position: jax.Array  # float32[player, 2]


class DriftParams(jaxenv.Params):
    speed: jax.Array  # float32[]


@dataclass(frozen=True, kw_only=True)
class Drift(jaxenv.Environment):
    """Continuous and discrete actions, and no levels. Leaving the unit square is a crash that costs 10."""

    max_steps: int = 6
    num_players: ClassVar[int] = 3
    observation_spec: ClassVar = specs.Box(-np.inf, np.inf, (3, 2))
    action_spec: ClassVar = {"push": specs.Box(-1, 1, (2,)), "gears": specs.MultiDiscrete((2, 3))}

    def make_params(self):
        return DriftParams(np.float32(0.4))

    def start(self, key, level, params):
        return DriftState(jax.random.uniform(key, (3, 2), jnp.float32, -0.1, 0.1))

    def transition(self, key, state, action, params):
        position = state.position + params.speed * action["push"] * (1 + action["gears"][:, :1])
        crashed = (jnp.abs(position) > 1).any(axis=1)
        return state.replace(position=position), jaxenv.Feedback(position[:, 0] - 10 * crashed, crashed)

    def observe(self, state, params):
        return state.position[None] - state.position[:, None]


class DotState(jaxenv.State):
    point: jax.Array  # int32[2]; (x, y)


@dataclass(frozen=True, kw_only=True)
class Dot(jaxenv.Environment):
    """Pixels on a screen that is not square. A generator makes the levels: where the dot starts."""

    max_steps: int = 5
    num_players: ClassVar[int] = 1
    observation_spec: ClassVar = specs.Box(0, 255, (6, 10, 3), np.uint8)
    action_spec: ClassVar = specs.Discrete(2)

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelGenerator(random_point))

    def start(self, key, level, params):
        return DotState(level)

    def transition(self, key, state, action, params):
        point = state.point.at[0].add(action[0])
        return state.replace(point=point), jaxenv.Feedback(action, point[0] == 9)

    def observe(self, state, params):
        return jnp.zeros((1, 6, 10, 3), jnp.uint8).at[0, state.point[1], state.point[0]].set(255)

    def render(self, state, *, params=None):
        return np.array(self.observe(state, params)[0])


def random_point(key):
    return jax.random.randint(key, (2,), 0, np.array([9, 6], np.int32), jnp.int32)


TOYS = {
    "fuses": Fuses(levels=((2, 4), (NEVER, NEVER), (1, 0))),
    "crowd": crowd(),
    "drift": Drift(),
    "dot": Dot(),
}
