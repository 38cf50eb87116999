"""The base class of every game, which composes `reset` and `step` from the game's own methods."""

import abc
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, get_args, get_origin

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions, specs, trees
from jaxenv.core.compiled import CodeOwner, jit_with_env, stand_in
from jaxenv.core.errors import require_choice, require_int
from jaxenv.core.layout import env_axes_of_spec
from jaxenv.core.levels import LevelGenerator, LevelStore, checked_ids, count_levels
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy, RandomPolicy
from jaxenv.core.pool_check import checksums_of, is_wrong_pool, require_own_pool
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback, TimeStep


class Mirror(NamedTuple):
    """A symmetry of a game that swaps its two teams' places, so that a network can play both alike.

    Each function takes one player's value, with any leading axes, and is its own inverse.
    """

    observation: Callable[[PyTree], PyTree]
    action_mask: Callable[[PyTree], PyTree]
    action: Callable[[PyTree], PyTree]


@dataclass(frozen=True, kw_only=True)
class Environment(CodeOwner, abc.ABC):
    """One episode of a game, as pure functions.

    A game is a frozen dataclass whose fields are its options. It implements `start`, `transition` and
    `observe`, and may override the other methods of the first two sections below.
    """

    max_steps: int = 1000

    version: ClassVar[int] = 1  # rises whenever trajectories change
    # Whether Batch starts only the slots that end, in a loop, rather than all of them followed by a select.
    lazy_start: ClassVar[bool] = False
    # Options that change how a state is shown, and not how it plays. A trained policy brings its own.
    view_options: ClassVar[tuple[str, ...]] = ()
    # Options that change no result, only how it is computed. A replay or a run may move between their values.
    speed_options: ClassVar[tuple[str, ...]] = ()
    # Options that compiled code reads only through `params`, so that other values compile nothing.
    params_options: ClassVar[tuple[str, ...]] = ("max_steps",)

    def __post_init__(self) -> None:
        self._set_options(max_steps=require_int("max_steps", self.max_steps, 1))
        own = vars(type(self))
        options = {"__init__", *(field.name for field in dataclasses.fields(self))}
        if "__dataclass_fields__" not in own and options & own.keys():
            # Its options would be ignored, or left out of the hash by which jit finds compiled code.
            raise TypeError(f"{type(self).__name__} must be decorated with @dataclass(frozen=True)")
        for field in dataclasses.fields(self):
            if get_origin(field.type) is Literal:
                require_choice(field.name, getattr(self, field.name), get_args(field.type))

    def _set_options(self, **options: Any) -> None:
        """For `__post_init__`, to keep options in their checked form."""
        for name, value in options.items():
            object.__setattr__(self, name, value)

    # What a game describes.

    @property
    @abc.abstractmethod
    def num_players(self) -> int: ...

    @property
    @abc.abstractmethod
    def observation_spec(self) -> PyTree: ...

    @property
    @abc.abstractmethod
    def action_spec(self) -> PyTree: ...

    @property
    def action_mask_spec(self) -> PyTree:
        return specs.mask_spec_of(self.action_spec)

    @property
    def global_observation_spec(self) -> PyTree:
        def of_all_players(spec: specs.Spec) -> specs.Box:
            return specs.Box(spec.low, spec.high, spec.full_shape(self.num_players), spec.dtype, shared=True)

        return jax.tree.map(of_all_players, self.observation_spec)

    @property
    def teams(self) -> tuple[int, ...]:
        """Each player's team."""
        return tuple(range(self.num_players))

    def make_params(self) -> Params:
        """The default parameters, from NumPy values. The core fills in `max_steps`."""
        return Params()

    @property
    def level_store(self) -> LevelStore | None:
        """The data set whose first levels fill the pool, in a game that can stream one."""
        return None

    # What a game computes. The core always passes `params`.

    @abc.abstractmethod
    def start(self, key: jax.Array, level: Any, params: Any) -> Any:
        """The first state of an episode on `level`, which is None in a game without levels."""

    @abc.abstractmethod
    def transition(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, Feedback]:
        """Apply the rules once. `advance` is this with the episode's bookkeeping."""

    @abc.abstractmethod
    def observe(self, state: Any, params: Any) -> PyTree:
        """Every player's observation, `[player, ...]`."""

    def action_mask(self, state: Any, params: Any = None) -> PyTree:
        """What each player may do, `[player, ...]`. By default everything."""
        shapes = specs.abstract(self.action_mask_spec, self.num_players)
        return jax.tree.map(lambda leaf: jnp.ones(leaf.shape, bool), shapes)

    def global_observation(self, state: Any, params: Any = None) -> PyTree:
        """What a central critic sees, without a player axis. By default every player's observation."""
        return self.observe(state, self.params_or_default(params))

    def observe_batch(self, states: Any, params: Any) -> PyTree:
        """`observe` for env-first states, as `[player, env, ...]`. Override it to skip padded players."""
        axes = env_axes_of_spec(self.observation_spec)
        return jax.vmap(self.observe, in_axes=(0, None), out_axes=axes)(states, params)

    def reobserve_batch(self, states: Any, params: Any, before: Any, obs: PyTree) -> PyTree:
        """`observe_batch`, given the `obs` of the states `before`. Override it to skip what stays blank."""
        return self.observe_batch(states, params)

    def action_mask_batch(self, states: Any, params: Any) -> PyTree:
        """`action_mask` for env-first states, as `[player, env, ...]`."""
        return jax.vmap(self.action_mask, in_axes=(0, None), out_axes=1)(states, params)

    def sample_masked_batch(self, keys: jax.Array, action_mask: PyTree) -> PyTree:
        """`sample_masked` with one key for each env, from and to `[player, env, ...]`."""
        return jax.vmap(self.sample_masked, in_axes=(0, 1), out_axes=1)(keys, action_mask)

    def sanitize_action(self, state: Any, action: Any) -> tuple[Any, jax.Array]:
        """The action that `transition` gets, and `bool[player]` for whose was out of range or NaN."""
        return actions.sanitize(self.action_spec, action, ignored=state.done)

    def sample_masked(self, key: jax.Array, action_mask: PyTree) -> PyTree:
        """A random action for every player, uniform over what the mask allows."""
        return actions.sample_masked(key, self.action_spec, self.expand_mask(action_mask), self.num_players)

    def sample_for_one(self, key: jax.Array, action_mask: PyTree) -> PyTree:
        """`sample_masked` from and to one player's row."""
        if type(self).sample_masked is Environment.sample_masked:
            rows = self.expand_mask(trees.index(action_mask, None))
            return trees.index(actions.sample_masked(key, self.action_spec, rows, 1), 0)
        rows = jax.tree.map(lambda leaf: jnp.broadcast_to(leaf, (self.num_players, *leaf.shape)), action_mask)
        return trees.index(self.sample_masked(key, rows), 0)

    def expand_observation(self, obs: PyTree) -> PyTree:
        """A packed observation as a network's input, with any leading axes. Others pass through."""
        return obs

    def expand_mask(self, action_mask: PyTree) -> PyTree:
        """A packed mask as one boolean per value of each action component. Others pass through."""
        return action_mask

    @property
    def bots(self) -> dict[str, Policy]:
        """The scripted players, by name."""
        return {"random": RandomPolicy(self)}

    def empty_seats(self, state: Any) -> jax.Array | None:
        """`bool[player]`: the padding, in a game that has any. Training and evaluation leave it out."""
        return None

    def needs_action(self, state: Any) -> jax.Array:
        """`bool[player]`: whose action the next transition reads."""
        return jnp.ones(self.num_players, bool)

    def has_choice(self, state: Any) -> jax.Array:
        """`needs_action`, less any players whose mask is known to allow nothing but the no-op."""
        return self.needs_action(state)

    @property
    def mirror(self) -> Mirror | None:
        return None

    def essential_action(self, state: Any, action: Any) -> Any:
        """`action` with zeros for what the next transition does not read, which keeps replays small."""
        return action

    def portable_options(self) -> dict[str, Any]:
        """Options, as JSON values, for an environment that plays alike when it is given the same level."""
        names = (field.name for field in dataclasses.fields(self) if field.init)
        return {name: getattr(self, name) for name in names if name not in self.speed_options}

    @property
    def inner_action_spec(self) -> PyTree:
        """One player's action in the form that the game's bots use, if it has such a form."""
        return None

    def with_inner_action(self, action: PyTree, inner_action: PyTree, seats: jax.Array) -> Any:
        """What `transition` takes when `seats` play the game's inner action and the others `action`."""
        raise NotImplementedError(f"{type(self).__name__} has no inner action form")

    def render(self, state: Any, *, params: Any = None) -> np.ndarray:
        """A picture of one state as `uint8[height, width, 3]`, drawn on the host without a display."""
        raise NotImplementedError(f"{type(self).__name__} does not implement render")

    # What the core composes from those.

    @cached_property
    def params(self) -> Any:
        """The default parameters, put on the device at first use."""
        return self.fresh_params()

    def fresh_params(self) -> Any:
        """The default parameters, made anew. A stream may overwrite their pool."""
        if self._traces_shared_code:
            raise TypeError(
                f"{type(self).__name__} shares its compiled code between values of its params_options, so "
                "that code must use the params that it is given, and not the default ones"
            )
        with jax.ensure_compile_time_eval():
            params = self.make_params()
            if isinstance(params.levels, LevelGenerator):
                # JAX keeps `generate`, which may be a method of this environment and must not keep it alive.
                params = dataclasses.replace(params, levels=stand_in(self).make_params().levels)
            return trees.strongly_typed(dataclasses.replace(params, max_steps=jnp.int32(self.max_steps)))

    @property
    def unwrapped(self) -> "Environment":
        """The game itself, without wrappers."""
        return self

    def unwrap(self, state: Any) -> Any:
        """The state of `unwrapped` within a state of this environment."""
        return state

    def bot(self, name: str) -> Policy:
        """One of the game's `bots`."""
        require_choice("bot", name, self.bots)
        return self.bots[name]

    def params_or_default(self, params: Any) -> Any:
        return self.params if params is None else params

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> Any:
        """`reset` without the observation. `level` is an id or a level itself."""
        params = self.params_or_default(params)
        level_id, checksum = jnp.int32(-1), None
        if _is_id(level):
            level_id = checked_ids(level, count_levels(params.levels))
            level = None if params.levels is None else params.levels.get(level_id)
            checksum = None if checksums_of(params.levels) is None else level.checksum
        state = self.start(key, level, params)
        if not isinstance(state, State):
            raise TypeError(f"start must return a subclass of jaxenv.State, not {type(state).__name__}")
        done = self._per_player(False if state.done is None else state.done, bool)
        scripted = self._per_player(scripted, bool)
        state = state.replace(
            level=level_id, level_checksum=checksum, steps=jnp.int32(0), done=done, scripted=scripted
        )
        return trees.strongly_typed(state)

    def advance(self, key: jax.Array, state: Any, action: Any, params: Any = None) -> tuple[Any, Feedback]:
        """`step` without the observation, for a state that is not finished."""
        params = self.params_or_default(params)
        require_own_pool(state, params.levels)
        action, invalid = self.sanitize_action(state, action)
        after, feedback = self.transition(key, state, action, params)
        playing, steps = ~state.done, state.steps + 1
        terminated = playing & feedback.terminated
        truncated = playing & ~terminated & (feedback.truncated | (steps >= params.max_steps))
        info = {**feedback.info}
        info["invalid_action"] = playing & (invalid | info.get("invalid_action", False))
        if state.level_checksum is not None:
            info["wrong_pool"] = is_wrong_pool(state, params.levels)
        reward = jnp.where(playing, self._per_player(feedback.reward, jnp.float32), 0)
        done = state.done | terminated | truncated
        after = after.replace(
            level=state.level,
            level_checksum=state.level_checksum,
            steps=steps,
            done=done,
            scripted=state.scripted,
        )
        return trees.strongly_typed((after, Feedback(reward, terminated, truncated, info)))

    def advance_or_freeze(self, key: jax.Array, state: Any, action: Any, params: Any) -> tuple[Any, Feedback]:
        """`advance`, except that a finished state stays as it is and reports nothing."""
        after, feedback = self.advance(key, state, action, params)
        return trees.select(state.done.all(), (state, trees.zeros_like(feedback)), (after, feedback))

    def no_feedback(self, state: Any, params: Any) -> Feedback:
        """Zeros in the form of what `advance` reports. `state` may be abstract."""
        action = specs.abstract(self.action_spec, self.num_players)
        key = jax.eval_shape(jax.random.key, 0)
        return trees.zeros_like(jax.eval_shape(self.advance, key, state, action, params)[1])

    def reset(self, key: jax.Array, *, level: Any = None, params: Any = None) -> tuple[Any, TimeStep]:
        """Start an episode on `level`: an id, a level itself, or by default a random one."""
        params = self.params_or_default(params)
        if _is_id(level):
            level = checked_ids(level, count_levels(params.levels))
        return _reset(self, key, level, params)

    def step(self, key: jax.Array, state: Any, action: Any, *, params: Any = None) -> tuple[Any, TimeStep]:
        """Play one step. It never resets: a finished state is frozen."""
        action = self.checked_action(action)
        params = self.params_or_default(params)
        require_own_pool(self.unwrap(state), params.levels)
        return _step(self, key, state, action, params)

    def checked_action(self, action: Any, *env_axes: int) -> Any:
        """The action as arrays, or an error that states the expected shape and dtype."""
        return actions.checked_action(self.action_spec, action, self.num_players, *env_axes)

    def sample_action(self, key: jax.Array, timestep: TimeStep) -> PyTree:
        """A random legal action for every player."""
        return _sample_action(self, key, timestep.action_mask)

    def _per_player(self, value: Any, dtype: Any) -> jax.Array:
        return jnp.broadcast_to(jnp.asarray(value, dtype), (self.num_players,))


def _is_id(level: Any) -> bool:
    return isinstance(level, int | float | str | np.generic) or getattr(level, "shape", None) == ()


def _timestep(env: Environment, state: State, feedback: Feedback, params: Params, first: bool) -> TimeStep:
    return TimeStep(
        obs=trees.strongly_typed(env.observe(state, params)),
        action_mask=env.action_mask(state, params),
        reward=feedback.reward,
        terminated=jnp.asarray(feedback.terminated),
        truncated=jnp.asarray(feedback.truncated),
        done=state.done,
        active=~state.done & ~state.scripted,
        first=jnp.full(env.num_players, first),
        info=feedback.info,
    )


@jit_with_env(static_argnums=0)
def _reset(env: Environment, key: jax.Array, level: Any, params: Params) -> tuple[State, TimeStep]:
    level_key, start_key = jax.random.split(key)
    if level is None:
        level = jax.random.randint(level_key, (), 0, count_levels(params.levels), jnp.int32)
    state = env.begin(start_key, level, params)
    return state, _timestep(env, state, env.no_feedback(state, params), params, first=True)


@jit_with_env(static_argnums=0)
def _step(
    env: Environment, key: jax.Array, state: State, action: Any, params: Params
) -> tuple[State, TimeStep]:
    state, feedback = env.advance_or_freeze(key, state, action, params)
    return state, _timestep(env, state, feedback, params, first=False)


@jit_with_env(static_argnums=0)
def _sample_action(env: Environment, key: jax.Array, action_mask: PyTree) -> PyTree:
    return env.sample_masked(key, action_mask)
