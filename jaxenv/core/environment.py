"""The base class of every game, which composes `reset` and `step` from the game's own methods."""

import abc
import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, final, get_args, get_origin

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from typing_extensions import TypeVar

from jaxenv.core import actions, episodes, overrides, sampling, specs
from jaxenv.core.bots import find_bot
from jaxenv.core.inner_actions import checked_action
from jaxenv.core.layout import env_axes_of_spec
from jaxenv.core.levels import LevelStore, checked_ids, count_levels
from jaxenv.core.params import Params
from jaxenv.core.policies import Policy, RandomPolicy
from jaxenv.core.pool_check import require_own_pool
from jaxenv.core.specs import PyTree
from jaxenv.core.state import State
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import CodeOwner, params_or_default, require_choice, require_int, set_options, trees

StateT = TypeVar("StateT", bound=State, default=Any)
ParamsT = TypeVar("ParamsT", bound=Params, default=Any)


class Mirror(NamedTuple):
    """A symmetry of a game that swaps its two teams' places, so that a network can play both alike.

    Each function takes one player's value, with any leading axes, and is its own inverse.
    """

    observation: Callable[[PyTree], PyTree]
    """Mirrors an observation."""

    action_mask: Callable[[PyTree], PyTree]
    """Mirrors a mask, packed if the game's is."""

    action: Callable[[PyTree], PyTree]
    """Mirrors an action."""


@dataclass(frozen=True, kw_only=True)
class Environment(CodeOwner, abc.ABC, Generic[StateT, ParamsT]):
    """One episode of a game, as pure functions.

    A game is a frozen dataclass whose fields are its options. It needs only the first ten members below, of
    which six are abstract. To have its types checked, subclass `Environment[YourState, YourParams]`.
    """

    max_steps: int = 1000
    """The transitions after which an episode is truncated."""

    # 1. The ten members of a first game.

    @property
    @abc.abstractmethod
    def num_players(self) -> int:
        """The length of the player axis, padding included."""

    @property
    @abc.abstractmethod
    def observation_spec(self) -> PyTree:
        """One player's observation, as a spec or a dict of specs."""

    @property
    @abc.abstractmethod
    def action_spec(self) -> PyTree:
        """One player's action, as a spec or a dict of specs."""

    @abc.abstractmethod
    def start(self, key: jax.Array, level: Any, params: ParamsT) -> StateT:
        """The first state of an episode. The core fills in the fields of `State` itself.

        Args:
            key: A random key for this episode.
            level: One level of `params.levels`, or None in a game without levels.
            params: What `make_params` gave, or a caller's changed copy.
        """

    @abc.abstractmethod
    def transition(
        self, key: jax.Array, state: StateT, action: PyTree, params: ParamsT
    ) -> tuple[StateT, Feedback]:
        """Apply the rules for one tick.

        Args:
            key: A random key for this tick.
            state: The state before it.
            action: Its leaves are `[player, ...]` and in range. A player who is done has the no-op.
            params: As in `start`.

        Returns:
            state: The next one, with the same shapes and dtypes.
            feedback: The rewards, and whose episode has ended.
        """

    @abc.abstractmethod
    def observe(self, state: StateT, params: ParamsT) -> PyTree:
        """Every player's observation, `[player, ...]`."""

    def action_mask(self, state: StateT, params: ParamsT | None = None) -> PyTree:
        """What each player may do, as `bool[player, ..., value]`. By default everything."""
        shapes = specs.abstract(self.action_mask_spec, self.num_players)
        return jax.tree.map(lambda leaf: jnp.ones(leaf.shape, bool), shapes)

    def make_params(self) -> ParamsT:
        """The default levels and tunable numbers, from NumPy values. The core fills in `max_steps`."""
        return Params()  # type: ignore[return-value]

    def render(self, state: StateT, *, params: ParamsT | None = None) -> np.ndarray:
        """A picture of one state as `uint8[height, width, 3]`, drawn on the host without a display."""
        raise NotImplementedError(f"{type(self).__name__} does not implement render")

    # 2. What callers use. The core composes these from the rest, and a subclass cannot replace them.

    @final
    def reset(
        self, key: jax.Array, *, level: Any = None, params: ParamsT | None = None
    ) -> tuple[StateT, TimeStep]:
        """Start an episode.

        Args:
            key: A random key.
            level: An id, a level itself, or by default a random one.
            params: By default the environment's own. Pass the same ones to `step`.

        Returns:
            state: The first one.
            timestep: Its leaves are `[player, ...]`.
        """
        params = params_or_default(self, params)
        if episodes.is_level_id(level):
            level = checked_ids(level, count_levels(params.levels))
        return episodes.reset(self, key, level, params)

    @final
    def step(
        self, key: jax.Array, state: StateT, action: PyTree, *, params: ParamsT | None = None
    ) -> tuple[StateT, TimeStep]:
        """Play one step. It never resets: a finished state is frozen.

        Args:
            key: A new random key for each step.
            state: From `reset` or the last step.
            action: In `action_spec`, with leaves `[player, ...]`. One that is out of range is played as the
                no-op, and sets `info["invalid_action"]`.
            params: Those that `reset` was given.

        Returns:
            state: The next one.
            timestep: Its leaves are `[player, ...]`.
        """
        action = checked_action(self, action)
        params = params_or_default(self, params)
        require_own_pool(self.unwrap(state), params.levels)
        return episodes.step(self, key, state, action, params)

    @final
    def sample_action(self, key: jax.Array, timestep: TimeStep) -> PyTree:
        """A random action for every player, `[player, ...]`, that the mask of `timestep` allows."""
        return sampling.sample_compiled(self, key, timestep.action_mask)

    @final
    @cached_property
    def params(self) -> ParamsT:
        """The default parameters, put on the device at first use."""
        return episodes.fresh_params(self)

    @final
    def bot(self, name: str) -> Policy:
        """The scripted player of that name: one of `bots`, or one from `jaxenv.register_bot`."""
        return find_bot(self, name)

    @final
    def advance_or_freeze(
        self, key: jax.Array, state: StateT, action: PyTree, params: ParamsT
    ) -> tuple[StateT, Feedback]:
        """`advance`, except that a finished state stays as it is and reports nothing."""
        after, feedback = self.advance(key, state, action, params)
        is_over = state.done.all()
        frozen = state, trees.zeros_like(feedback)
        return trees.select(is_over, frozen, (after, feedback))

    # 3. More that a game may say about itself.

    version: ClassVar[int] = 1
    """It rises whenever the game's trajectories change."""

    view_options: ClassVar[tuple[str, ...]] = ()
    """The options that change how a state is shown, and not how it plays. A trained policy keeps its own."""

    @property
    def teams(self) -> tuple[int, ...]:
        """Each player's team. By default each is alone."""
        return tuple(range(self.num_players))

    @property
    def bots(self) -> dict[str, Policy]:
        """The game's own scripted players, by name."""
        return {"random": RandomPolicy(self)}

    def global_observation(self, state: StateT, params: ParamsT | None = None) -> PyTree:
        """What a central critic sees, without a player axis. By default every player's observation."""
        return self.observe(state, params_or_default(self, params))

    @property
    def global_observation_spec(self) -> PyTree:
        """The spec of `global_observation`."""

        def of_all_players(spec: specs.Spec) -> specs.Box:
            shape = spec.full_shape(self.num_players)
            return specs.Box(spec.low, spec.high, shape, spec.dtype, shared=True, packed=spec.packed)

        return jax.tree.map(of_all_players, self.observation_spec)

    def empty_seats(self, state: StateT) -> jax.Array | None:
        """`bool[player]`: the padding, in a game that has any. Training and evaluation leave it out."""
        return None

    def needs_action(self, state: StateT) -> jax.Array:
        """`bool[player]`: whose action the next transition reads."""
        return jnp.ones(self.num_players, bool)

    def has_choice(self, state: StateT) -> jax.Array:
        """`needs_action`, less any players whose mask is known to allow nothing but the no-op."""
        return self.needs_action(state)

    @property
    def mirror(self) -> Mirror | None:
        """The symmetry that swaps the two teams' places, if the game has one."""
        return None

    @property
    def level_store(self) -> LevelStore | None:
        """The data set whose first levels fill the pool, in a game that can stream one."""
        return None

    def portable_options(self) -> dict[str, Any]:
        """Options, as JSON values, for an environment that plays alike when it is given the same level."""
        names = [field.name for field in dataclasses.fields(self) if field.init]
        for_this_machine = getattr(self, "speed_options", ())
        return {name: getattr(self, name) for name in names if name not in for_this_machine}

    # 4. For speed. None of these changes a result.

    lazy_start: ClassVar[bool] = False
    """Whether a Batch starts only the slots that end, in a loop, rather than all of them and then selects."""

    def observe_batch(self, states: StateT, params: ParamsT) -> PyTree:
        """`observe` for states that are `[env, ...]`, as `[player, env, ...]`."""
        axes = env_axes_of_spec(self.observation_spec)
        return jax.vmap(self.observe, in_axes=(0, None), out_axes=axes)(states, params)

    def reobserve_batch(self, states: StateT, params: ParamsT, before: StateT, obs: PyTree) -> PyTree:
        """`observe_batch`, written over the last observation. Override it to skip what stays blank.

        Args:
            states: Those to observe, with leaves `[env, ...]`.
            params: As in `start`.
            before: The states that `obs` shows. A slot may have restarted since.
            obs: Their observation, `[player, env, ...]`.
        """
        return self.observe_batch(states, params)

    def observe_players(self, states: StateT, params: ParamsT, player: jax.Array, slot: jax.Array) -> PyTree:
        """The observations of some players of a batch, as `[row, ...]`. Override it to skip the others.

        Args:
            states: The batch's states, with leaves `[env, ...]`.
            params: As in `start`.
            player: `int32[row]`. Whom each row shows.
            slot: `int32[row]`. The slot that this player is in. A shared observation is that slot's.
        """

        def of_rows(spec: specs.Spec, leaf: jax.Array) -> jax.Array:
            return leaf[slot] if spec.shared else leaf[player, slot]

        return jax.tree.map(of_rows, self.observation_spec, self.observe_batch(states, params))

    def action_mask_batch(self, states: StateT, params: ParamsT) -> PyTree:
        """`action_mask` for states that are `[env, ...]`, as `[player, env, ...]`."""
        return jax.vmap(self.action_mask, in_axes=(0, None), out_axes=1)(states, params)

    def expand_observation(self, obs: PyTree) -> PyTree:
        """An observation whose spec is `packed`, with any leading axes, as a network's input."""
        return obs

    def expand_mask(self, action_mask: PyTree) -> PyTree:
        """A packed mask as one boolean for each value of each action component. Others pass through."""
        return action_mask

    @property
    def action_mask_spec(self) -> PyTree:
        """The spec of one player's mask. Override it with `expand_mask`, for a mask that is packed."""
        return specs.mask_spec_of(self.action_spec)

    # 5. The episode's bookkeeping round `start` and `transition`, for search and for wrappers.

    def begin(
        self, key: jax.Array, level: Any, params: ParamsT | None = None, scripted: ArrayLike = False
    ) -> StateT:
        """`reset` without the observation.

        Args:
            key: A random key.
            level: An id, or a level itself.
            params: By default the environment's own.
            scripted: `bool[player]`, or one for all; the seats that are handed over.
        """
        return episodes.begin(self, key, level, params_or_default(self, params), scripted)

    def advance(
        self, key: jax.Array, state: StateT, action: PyTree, params: ParamsT | None = None
    ) -> tuple[StateT, Feedback]:
        """`step` without the observation, for a state that is not finished."""
        return episodes.advance(self, key, state, action, params_or_default(self, params))

    def sanitize_action(self, state: StateT, action: PyTree) -> tuple[PyTree, jax.Array]:
        """The action that `transition` gets, and `bool[player]` for whose was out of range or NaN."""
        return actions.sanitize(self.action_spec, action, ignored=state.done)

    @property
    def unwrapped(self) -> "Environment":
        """The game itself, without wrappers."""
        return self

    def unwrap(self, state: StateT) -> Any:
        """The state of `unwrapped`, within a state of this environment."""
        return state

    # What the class does for its subclasses.

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        overrides.refuse_composed(cls, Environment)
        overrides.drop_outdated_shortcuts(cls, Environment)

    def __post_init__(self) -> None:
        set_options(self, max_steps=require_int("max_steps", self.max_steps, 1))
        overrides.require_own_dataclass(type(self))
        for field in dataclasses.fields(self):
            if get_origin(field.type) is Literal:
                require_choice(field.name, getattr(self, field.name), get_args(field.type))
