"""Any game as a gymnax environment."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from gymnax.environments import environment, spaces

from jaxenv.adapters.pure import restarted_if, to_jax_space
from jaxenv.adapters.seats import seated, with_other_seats
from jaxenv.core.actions import opened_masks, plain_dicts
from jaxenv.core.environment import Environment
from jaxenv.core.layout import seen_by
from jaxenv.core.registry import as_environment
from jaxenv.core.specs import Discrete, PyTree
from jaxenv.kit import CodeOwner, jit_with_env, trees


class EnvParams(struct.PyTreeNode):
    max_steps_in_episode: Any  # int32[]; it overrides the game's `max_steps`
    game: Any  # the game's own parameters


def _checked_replace(params: EnvParams, **changes: Any) -> EnvParams:
    """A copy with some fields changed. The limit is checked as the game checks its `max_steps`."""
    changed = dataclasses.replace(params, **changes)
    changed.game.checked("max_steps", changed.max_steps_in_episode)
    return changed


# flax writes its own `replace` onto every class that it registers.
EnvParams.replace = _checked_replace  # type: ignore[method-assign, assignment]


class EnvState(struct.PyTreeNode):
    game: Any  # the game's own state
    truncated: jax.Array  # bool[]

    @property
    def time(self) -> jax.Array:
        return self.game.steps


class Env(CodeOwner, environment.Environment):
    """One learner in `seat`, with `opponent` in every other seat. `step` returns gymnax 1's six values.

    `env` is an Environment, or a game's name followed by its options.
    """

    def __init__(
        self, env: Environment | str, *, opponent: Any = "random", seat: int = 0, **options: Any
    ) -> None:
        self.game, learners = seated(as_environment(env, options), opponent, seat)
        if len(learners) > 1:
            raise ValueError("gymnax has one learner, so it needs an opponent. For self-play use JaxMARL.")
        self.seat = learners[0]

    @property
    def name(self) -> str:
        return type(self.game.unwrapped).__name__

    @property
    def default_params(self) -> EnvParams:
        return EnvParams(self.game.max_steps, self.game.params)

    @property
    def num_actions(self) -> int:
        spec = self.game.action_spec
        if isinstance(spec, Discrete) and not spec.shape:
            return spec.n
        return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(spec))

    def action_space(self, params: EnvParams | None = None) -> Any:
        return to_jax_space(self.game.action_spec, spaces)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        return to_jax_space(self.game.observation_spec, spaces)

    def reset_env(self, key: jax.Array, params: EnvParams | None) -> tuple[PyTree, EnvState]:
        state = EnvState(self.game.reset(key, params=self._game_params(params))[0], jnp.bool_(False))
        return self.get_obs(state, params), state

    def step_env(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None) -> Any:
        own = jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], plain_dicts(action))
        action = with_other_seats(self.game, (self.seat,), own)
        game, ts = self.game.step(key, state.game, action, params=self._game_params(params))
        terminated = ts.terminated[self.seat]
        state = EnvState(game, ts.done[self.seat] & ~terminated)
        info = jax.tree.map(lambda leaf: leaf[self.seat] if leaf.ndim else leaf, ts.info)
        return self.get_obs(state, params), state, ts.reward[self.seat], terminated, info

    @jit_with_env(static_argnums=0)
    def reset(self, key: jax.Array, params: EnvParams | None = None) -> tuple[PyTree, EnvState]:
        """As gymnax's own, except that its compiled code is freed with this environment."""
        return self.reset_env(key, params)

    @jit_with_env(static_argnums=0)
    def step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None) -> Any:
        """As gymnax's own, except that only an episode that ends pays for a reset."""
        step_key, reset_key = jax.random.split(key)
        final, state, reward, terminated, info = self.step_env(step_key, state, action, params)
        truncated = state.truncated
        game = restarted_if(
            terminated | truncated, self.game, reset_key, state.game, self._game_params(params)
        )
        state = EnvState(game, jnp.zeros_like(truncated))
        info = {**info, "terminated": terminated, "truncated": truncated, "final_observation": final}
        return self.get_obs(state, params), state, reward, terminated, truncated, info

    def is_truncated(self, state: EnvState, params: EnvParams | None = None) -> jax.Array:
        return state.truncated

    def is_terminated(self, state: EnvState, params: EnvParams | None = None) -> jax.Array:
        return state.game.done[self.seat] & ~state.truncated

    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: Any = None) -> PyTree:
        every = self.game.observe(state.game, self._game_params(params))
        return seen_by(self.seat, self.game.observation_spec, every)

    def action_mask(self, state: EnvState, params: EnvParams | None = None) -> PyTree:
        """The unpacked mask, in which a component that allows nothing allows its 0."""
        mask = trees.index(self.game.action_mask(state.game, self._game_params(params)), self.seat)
        return opened_masks(self.game.action_spec, self.game.expand_mask(mask))

    def _game_params(self, params: EnvParams | None) -> Any:
        params = self.default_params if params is None else params
        return params.game.replace(max_steps=params.max_steps_in_episode)


class FiveValueEnv(Env):
    """For rejax and PureJaxRL: `step` returns `(obs, state, reward, done, info)`. It can be copied."""

    def step(self, key: jax.Array, state: EnvState, action: Any, params: EnvParams | None = None) -> Any:  # type: ignore[override]
        obs, state, reward, terminated, truncated, info = super().step(key, state, action, params)
        return obs, state, reward, terminated | truncated, info
