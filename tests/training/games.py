"""Toy games in which the right behaviour, or the right value, is known."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv import specs, wrappers
from jaxenv.kit import set_options
from jaxenv.training import NetworkOutput


class CueState(jaxenv.State):
    cue: jax.Array  # int32[player]


@dataclass(frozen=True, kw_only=True)
class Cues(jaxenv.Environment):
    """Each player earns 1 for naming its cue, and whoever earns more on the last step wins.

    The fourth action is masked. With `hidden`, the cue is shown on the first step and counts on the last.
    From tick `poison` of an episode on, rewards are NaN.
    """

    max_steps: int = 3
    hidden: bool = False
    poison: int = 10**6

    num_players: ClassVar[int] = 2
    observation_spec: ClassVar = specs.Box(0, 1, (3,))
    action_spec: ClassVar = specs.Discrete(4)

    def start(self, key, level, params):
        return CueState(jax.random.randint(key, (2,), 0, 3, jnp.int32))

    def transition(self, key, state, action, params):
        last, right = state.steps == self.max_steps - 1, (action == state.cue).astype(jnp.int32)
        reward = jnp.where(state.steps >= self.poison, jnp.nan, right * (last | (not self.hidden)))
        return state, jaxenv.Feedback(reward, last, info={"outcome": last * (right - right[::-1])})

    def observe(self, state, params):
        return jax.nn.one_hot(state.cue, 3) * ((state.steps == 0) | (not self.hidden))

    def action_mask(self, state, params):
        return jnp.tile(jnp.arange(4) < 3, (2, 1))

    def render(self, state, *, params=None):
        return np.full((8, 8, 3), 60 * int(state.steps), np.uint8)


@dataclass(frozen=True, kw_only=True)
class Decks(Cues):
    """Its levels come from a folder of text files, each of which holds the two players' cues."""

    decks: str | os.PathLike[str] = field(compare=False)
    cues: tuple[tuple[int, ...], ...] = field(init=False)

    def __post_init__(self):
        super().__post_init__()
        files = sorted(Path(self.decks).glob("*.txt"))
        set_options(self, cues=tuple(tuple(map(int, file.read_text().split())) for file in files))

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelPool.of([np.int32(cue) for cue in self.cues]))

    def start(self, key, level, params):
        return CueState(level)


@dataclass(frozen=True, kw_only=True)
class Aim(jaxenv.Environment):
    """One step, with a continuous and a multi-discrete action. The cue is one row of a padded set."""

    num_players: ClassVar[int] = 1
    observation_spec: ClassVar = specs.Box(0, 1, (4, 3))
    action_spec: ClassVar = {"dial": specs.Box(10, 20, (1,)), "keys": specs.MultiDiscrete((3, 2))}

    def start(self, key, level, params):
        return CueState(jax.random.randint(key, (1,), 0, 12, jnp.int32))

    def transition(self, key, state, action, params):
        cue = state.cue % 3
        miss = jnp.abs(action["dial"][:, 0] - (12 + 3 * cue)) / 3
        return state, jaxenv.Feedback((action["keys"][:, 0] == cue) - miss, True)

    def observe(self, state, params):
        return jax.nn.one_hot(state.cue, 12).reshape(1, 4, 3)


class BoardState(jaxenv.State):
    units: jax.Array  # int32[height, width]; 0 for none, or the order that the unit wants


@dataclass(frozen=True, kw_only=True)
class Board(jaxenv.Environment):
    """Two units on a board, each of which earns a half for the order that its colour asks for."""

    shape: tuple[int, int] = (3, 5)
    num_players: ClassVar[int] = 1

    @property
    def observation_spec(self):
        return specs.Box(0, 1, (*self.shape, 2), np.uint8)

    @property
    def action_spec(self):
        return specs.MultiDiscrete((3,), self.shape)

    def start(self, key, level, params):
        units = jnp.zeros(self.shape[0] * self.shape[1], jnp.int32).at[:2].set(jnp.array([1, 2]))
        return BoardState(jax.random.permutation(key, units).reshape(self.shape))

    def transition(self, key, state, action, params):
        return state, jaxenv.Feedback(
            ((action[0, ..., 0] == state.units) & (state.units > 0)).sum() / 2, True
        )

    def observe(self, state, params):
        return (state.units[None, ..., None] == jnp.array([1, 2])).astype(jnp.uint8)

    def action_mask(self, state, params):
        return jnp.broadcast_to(state.units[None, ..., None] > 0, (1, *self.shape, 3))


class Recurrent(nn.Module):
    """A user's network with a memory, for one discrete action."""

    width: int = 16
    gain: float = 1.0

    def initial_memory(self):
        return jnp.zeros(self.width)

    @nn.compact
    def __call__(self, inputs):
        memory, hidden = nn.GRUCell(self.width)(inputs.memory, self.gain * inputs.obs.ravel())
        logits = nn.Dense(inputs.action_spec.n)(hidden)
        return NetworkOutput(logits, nn.Dense(inputs.num_values)(hidden), memory)


@dataclass(frozen=True)
class Namer(jaxenv.Policy):
    """A bot for Cues that always names its cue, and that remembers it if it is hidden."""

    def init(self, key):
        return jnp.zeros(3)

    def act(self, params, memory, key, view):
        memory = memory + view.obs
        return memory.argmax().astype(jnp.int32), memory


@dataclass(frozen=True)
class Shifted(wrappers.ActionWrapper):
    """The caller names each cue by the number after it."""

    shift: int = 1
    action_spec: ClassVar = specs.Discrete(3)

    def convert(self, action, state):
        return (action - self.shift) % 3
