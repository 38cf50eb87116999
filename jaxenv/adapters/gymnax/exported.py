"""Any game as a gymnax environment."""

import dataclasses
import math
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
from flax import struct
from gymnax.environments import environment, spaces

from jaxenv.adapters.pure import JaxSpace, restarted_if, to_jax_space
from jaxenv.adapters.seats import Opponent, seated, with_other_seats
from jaxenv.core.actions import opened_masks, plain_dicts
from jaxenv.core.environment import Environment
from jaxenv.core.layout import seen_by
from jaxenv.core.params import Params
from jaxenv.core.registry import as_environment
from jaxenv.core.specs import Categorical, PyTree
from jaxenv.core.state import State
from jaxenv.kit import CodeOwner, jit_with_env, trees


class EnvParams(struct.PyTreeNode):
    """The parameters of an `Env`. Change them with `replace`, which checks the limit."""

    max_steps_in_episode: int | jax.Array
    """`int32[]`. The ticks after which an episode is truncated. It overrides the game's `max_steps`."""

    game: Params
    """The game's own parameters."""


def _checked_replace(params: EnvParams, **changes: Any) -> EnvParams:
    """A copy with some fields changed. The limit is checked as the game checks its `max_steps`."""
    changed = dataclasses.replace(params, **changes)
    changed.game.checked("max_steps", changed.max_steps_in_episode)
    return changed


# flax writes its own `replace` onto every class that it registers.
EnvParams.replace = _checked_replace  # type: ignore[method-assign, assignment]


class EnvState(struct.PyTreeNode):
    """One episode of an `Env`."""

    game: State
    """The game's own state."""

    truncated: jax.Array
    """`bool[]`. The learner's episode has ended, and the rules did not end it."""

    @property
    def time(self) -> jax.Array:
        """`int32[]`. The ticks played so far."""
        return self.game.steps


FiveValues: TypeAlias = tuple[PyTree, EnvState, jax.Array, jax.Array, dict[str, PyTree]]
"""The observation, the state, the reward, one flag for the ending, and `info`."""

SixValues: TypeAlias = tuple[PyTree, EnvState, jax.Array, jax.Array, jax.Array, dict[str, PyTree]]
"""The observation, the state, the reward, `terminated`, `truncated` and `info`."""


class Env(CodeOwner, environment.Environment):
    """One learner against opponents. `step` returns gymnax 1's six values.

    Wherever a method's `params` is None, `default_params` is used.

    Args:
        env: An Environment, or a game's name.
        opponent: What plays every other seat: a Policy, a bot's name, or a list to draw from.
        seat: The learner's seat.
        options: The options of a game that is given by name.
    """

    def __init__(
        self, env: Environment | str, *, opponent: Opponent = "random", seat: int = 0, **options: Any
    ) -> None:
        self.game, learners = seated(as_environment(env, options), opponent, seat)
        if len(learners) > 1:
            raise ValueError("gymnax has one learner, so it needs an opponent. For self-play use JaxMARL.")
        self.seat = learners[0]

    @property
    def name(self) -> str:
        """The name of the game's class."""
        return type(self.game.unwrapped).__name__

    @property
    def default_params(self) -> EnvParams:
        """The parameters that the game's options give."""
        return EnvParams(self.game.max_steps, self.game.params)

    @property
    def num_actions(self) -> int:
        """The width of a network's output: the values of all discrete components, and continuous entries."""
        shapes = (
            spec.mask_shape if isinstance(spec, Categorical) else spec.shape
            for spec in jax.tree.leaves(self.game.action_spec)
        )
        return sum(map(math.prod, shapes))

    def action_space(self, params: EnvParams | None = None) -> JaxSpace:
        """The learner's action, as a gymnax space. It does not depend on `params`."""
        return to_jax_space(self.game.action_spec, spaces)

    def observation_space(self, params: EnvParams | None = None) -> JaxSpace:
        """The learner's observation, as a gymnax space. It does not depend on `params`."""
        return to_jax_space(self.game.observation_spec, spaces)

    def state_space(self, params: EnvParams | None = None) -> JaxSpace:
        """A space that holds every EnvState, with each field's shape and the bounds of its dtype."""
        _, state = jax.eval_shape(self.reset_env, jax.random.key(0), params)
        return _space_like(state)

    def render(self, state: EnvState, params: EnvParams | None = None) -> tuple[Any, Any]:
        """A Matplotlib figure and its axes, as gymnax's environments give, with the game's picture."""
        figure, axes = plt.subplots()
        axes.imshow(self.game.render(state.game, params=self._game_params(params)))
        axes.set_axis_off()
        return figure, axes

    def reset_env(self, key: jax.Array, params: EnvParams | None) -> tuple[PyTree, EnvState]:
        """The observation and state of a new episode, which `key` decides."""
        game, _ = self.game.reset(key, params=self._game_params(params))
        state = EnvState(game, truncated=jnp.bool_(False))
        return self.get_obs(state, params), state

    def step_env(
        self, key: jax.Array, state: EnvState, action: PyTree, params: EnvParams | None
    ) -> FiveValues:
        """Play the learner's `action` without a restart. The flag in the result is `terminated`."""
        with_player_axis = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], plain_dicts(action))
        action = with_other_seats(self.game, (self.seat,), with_player_axis)
        game, timestep = self.game.step(key, state.game, action, params=self._game_params(params))
        terminated = timestep.terminated[self.seat]
        state = EnvState(game, truncated=timestep.done[self.seat] & ~terminated)
        info = jax.tree.map(lambda leaf: leaf[self.seat] if leaf.ndim else leaf, timestep.info)
        info["discount"] = 1 - terminated.astype(jnp.float32)
        return self.get_obs(state, params), state, timestep.reward[self.seat], terminated, info

    @jit_with_env(static_argnums=0)
    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[PyTree, EnvState]:
        """`reset_env`, compiled. Unlike gymnax's own, its code is freed with this environment."""
        return self.reset_env(key, params)

    @jit_with_env(static_argnums=0)
    def step(
        self, key: jax.Array, state: EnvState, action: PyTree, params: EnvParams | None = None
    ) -> SixValues:
        """Play the learner's `action`, and restart if its episode ends. Only then does it pay for a reset.

        `info` has "terminated", "truncated", "discount", and "final_observation" from before any restart.
        """
        step_key, reset_key = jax.random.split(key)
        final_obs, state, reward, terminated, info = self.step_env(step_key, state, action, params)
        truncated = state.truncated
        ended = terminated | truncated
        game = restarted_if(ended, self.game, reset_key, state.game, self._game_params(params))
        state = EnvState(game, truncated=jnp.zeros_like(truncated))
        info = {**info, "terminated": terminated, "truncated": truncated, "final_observation": final_obs}
        return self.get_obs(state, params), state, reward, terminated, truncated, info

    def is_truncated(self, state: EnvState, params: EnvParams | None = None) -> jax.Array:
        """`bool[]`. Whether a limit has ended the learner's episode in `state`."""
        return state.truncated

    def is_terminated(self, state: EnvState, params: EnvParams | None = None) -> jax.Array:
        """`bool[]`. Whether the rules have ended the learner's episode in `state`."""
        return state.game.done[self.seat] & ~state.truncated

    def get_obs(
        self, state: EnvState, params: EnvParams | None = None, key: jax.Array | None = None
    ) -> PyTree:
        """What the learner sees of `state`. `key` is unused."""
        all_obs = self.game.observe(state.game, self._game_params(params))
        return seen_by(self.seat, self.game.observation_spec, all_obs)

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> PyTree:
        """The learner's unpacked mask in `state`, in which a component that allows nothing allows its 0."""
        mask = trees.index(self.game.action_mask(state.game, self._game_params(params)), self.seat)
        return opened_masks(self.game.action_spec, self.game.expand_mask(mask))

    def _game_params(self, params: EnvParams | None) -> Params:
        params = self.default_params if params is None else params
        return params.game.replace(max_steps=params.max_steps_in_episode)


class FiveValueEnv(Env):
    """An `Env` for rejax and PureJaxRL, whose `step` returns five values. It can be copied."""

    def step(  # type: ignore[override]
        self, key: jax.Array, state: EnvState, action: PyTree, params: EnvParams | None = None
    ) -> FiveValues:
        """As `Env.step`, with one flag, `done`, for both kinds of ending."""
        obs, state, reward, terminated, truncated, info = super().step(key, state, action, params)
        return obs, state, reward, terminated | truncated, info


def _space_like(part: Any) -> JaxSpace:
    """For a part of an abstract state. A gymnax Dict also takes an object with those attributes."""
    if isinstance(part, jax.ShapeDtypeStruct):
        if jnp.issubdtype(part.dtype, jnp.integer):
            low, high = np.array([np.iinfo(part.dtype).min, np.iinfo(part.dtype).max], part.dtype)
            return spaces.Box(low, high, part.shape, part.dtype)
        return spaces.Box(*((0, 1) if part.dtype == bool else (-np.inf, np.inf)), part.shape, part.dtype)
    children = jax.tree.flatten_with_path(part, is_leaf=lambda child: child is not part)[0]
    if type(part) in (tuple, list):
        return spaces.Tuple([_space_like(child) for _, child in children])
    named = {jax.tree_util.keystr(path, simple=True): child for path, child in children}
    return spaces.Dict({name: _space_like(child) for name, child in named.items() if jax.tree.leaves(child)})
