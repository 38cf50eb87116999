"""A trained network as a Policy."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.layout import seen_by
from jaxenv.core.policies import Explanation, Policy, StateView
from jaxenv.core.specs import PyTree
from jaxenv.kit import rarely, trees
from jaxenv.training.config import SkipConfig
from jaxenv.training.networks.agent import Agent, AgentInput
from jaxenv.training.networks.plain_function import PolicyFunction
from jaxenv.training.networks.wrapping import policy_wrappers, with_skip
from jaxenv.wrappers.base import wrappers_of
from jaxenv.wrappers.following import rewrapped
from jaxenv.wrappers.normalizers import no_moments, normalized
from jaxenv.wrappers.opponents import Opponents
from jaxenv.wrappers.skip import FrameSkip

MOMENTS = "observation_moments"  # in a policy's weights, beside the network's own


class _Held(NamedTuple):
    """A policy's memory."""

    memory: PyTree  # the network's
    action: PyTree
    until: jax.Array  # int32[]; the tick on which the action runs out
    explanation: Explanation | None = None


@dataclass(frozen=True, eq=False)
class TrainedPolicy(Policy):
    """Plays as it did in training: through its own wrappers, and deciding only as often as then.

    It is shown the state so that it can do that in any set-up of its game, but reads only its own observation
    and mask.
    """

    agent: Agent
    """The network, and the game as it sees it."""

    weights: PyTree = None
    """The network's, with the statistics of its NormalizeObservation if it has one."""

    skip: SkipConfig = SkipConfig()  # noqa: RUF009 (it is frozen)
    """Its pace."""

    observation_clip: float | None = None
    """The `clip` of its NormalizeObservation."""

    explains: bool = False
    """Whether it keeps the value and the probability of each action, which costs a second pass."""

    views_state: ClassVar[bool] = True
    params_options: ClassVar[tuple[str, ...]] = ("weights",)  # so a run's checkpoints share their code

    def __post_init__(self) -> None:
        if any(isinstance(each, Opponents | FrameSkip) for each in wrappers_of(self.agent.env)):
            raise ValueError(
                "A policy's agent cannot have Opponents or a skip; use the trainer's policy(state)"
            )

    def __repr__(self) -> str:
        return f"TrainedPolicy({self.agent.config.kind} network for {type(self.env).__name__})"

    @property
    def env(self) -> Environment:
        """The game, with the form of observation that this policy takes."""
        return self.agent.env.unwrapped

    @property
    def wrapped(self) -> Environment | None:
        return None if self.agent.env is self.env else self.agent.env

    @property
    def params(self) -> PyTree:
        return self.weights

    def greedy(self) -> "TrainedPolicy":
        """This policy, with each component's likeliest value, or the mean, in place of a sample."""
        return dataclasses.replace(self, agent=dataclasses.replace(self.agent, is_greedy=True))

    def explaining(self) -> "TrainedPolicy":
        """This policy as a replay records it. It plays alike."""
        return dataclasses.replace(self, explains=True)

    def as_function(self, seed: int = 0, **view_options: Any) -> PolicyFunction:
        """This policy as a function of NumPy observations and masks, for another engine.

        Args:
            seed: For its random draws.
            view_options: For another form of the same observation, such as microRTS's `observation="planes"`.
        """
        policy = self
        if view_options:
            game = dataclasses.replace(self.env, **view_options)
            agent = dataclasses.replace(self.agent, env=rewrapped(game, policy_wrappers(self.agent.env)))
            policy = dataclasses.replace(self, agent=agent)
            needed, held = jax.tree.map(jnp.shape, (policy.weight_shapes(), self.weights))
            if needed != held:
                raise ValueError(f"The weights of {self} do not fit the observation of {view_options}")
        return PolicyFunction(policy.agent, policy.decide, policy.weights, seed)

    def weight_shapes(self) -> PyTree:
        """The shapes and dtypes that `weights` must have."""

        def blank() -> PyTree:
            weights = self.agent.init(jax.random.key(0))
            moments = no_moments(self.agent.env.observation_spec)
            return {**weights, MOMENTS: moments} if self.agent.normalized else weights

        return jax.eval_shape(blank)

    def init(self, key: jax.Array) -> _Held:
        noop = trees.index(actions.noop_action(self.agent.env.action_spec, 1), 0)
        nothing_yet = Explanation(jnp.int32(-1), jnp.int32(0), jnp.float32(0), jnp.float32(0))
        return _Held(self.agent.initial_memory(), noop, jnp.int32(0), nothing_yet if self.explains else None)

    def act(self, params: PyTree, memory: _Held, key: jax.Array, view: StateView) -> tuple[PyTree, _Held]:
        paced = with_skip(self.agent.env, self.skip)
        if not isinstance(paced, FrameSkip):
            memory = self._next_held(1, memory, params, key, view)
        else:
            is_due = (view.state.steps >= memory.until) | paced.interrupts(view.state)[view.player]
            next_held = partial(self._next_held, paced.max_ticks)
            memory = rarely(is_due, next_held, memory, params, key, view, one_in=4)
        return memory.action, memory

    def decide(
        self, weights: PyTree, memory: PyTree, key: jax.Array, seen: AgentInput, action_mask: PyTree
    ) -> tuple[PyTree, PyTree]:
        """`Agent.play`, for an observation that has not been normalised yet."""
        weights, seen = self._normalized(weights, seen)
        return self.agent.play(weights, memory, key, seen, action_mask)

    def _normalized(self, weights: PyTree, seen: AgentInput) -> tuple[PyTree, AgentInput]:
        """The network's own weights, and what it is to see."""
        if self.observation_clip is None:
            return weights, seen
        weights, spec = dict(weights), self.agent.env.observation_spec
        obs = normalized(spec, weights.pop(MOMENTS), seen.obs, self.observation_clip)
        return weights, seen._replace(obs=obs)

    def _next_held(self, ticks: int, held: _Held, weights: PyTree, key: jax.Array, view: StateView) -> _Held:
        env, state = self.agent.env, view.state
        seat = jnp.asarray(view.player, jnp.int32)
        obs = seen_by(seat, env.observation_spec, env.observe(state, view.params))
        if jax.tree.map(jnp.shape, obs) != jax.tree.map(lambda spec: spec.shape, env.observation_spec):
            raise ValueError(
                f"{self} was loaded for other options of the game; pass this game to load_policy"
            )
        # Or the compiler spends seconds on working through a constant mask, slot by slot.
        mask = jax.lax.optimization_barrier(trees.index(env.action_mask(state, view.params), seat))
        seen = AgentInput(obs, seat, state.steps == 0)
        action, memory = self.decide(weights, held.memory, key, seen, mask)
        if not self.explains:
            return _Held(memory, action, state.steps + ticks)
        if self.agent.config.central_critic:
            seen = seen._replace(global_obs=env.global_observation(state, view.params))
        weights, seen = self._normalized(weights, seen)
        review = self.agent.review_action(weights, held.memory, seen, mask, action)
        explanation = Explanation(state.steps, seat, review.value[0], review.log_prob)
        return _Held(memory, action, state.steps + ticks, explanation)
