"""A trained network as a Policy."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.layout import seen_by
from jaxenv.core.policies import Policy, StateView
from jaxenv.core.specs import PyTree
from jaxenv.kit import rarely, trees
from jaxenv.training.config import SkipConfig
from jaxenv.training.networks.agent import Agent, Sight
from jaxenv.wrappers.skip import FrameSkip, SkipToDecision


def with_skip(env: Environment, skip: SkipConfig, discount: float | None = None) -> Environment:
    if skip.mode == "decision":
        return SkipToDecision(env, skip.max_ticks, discount=discount, skip_forced=True)
    return FrameSkip(env, skip.max_ticks, discount=discount) if skip.mode == "frames" else env


class _Held(NamedTuple):
    memory: PyTree  # the network's
    action: PyTree
    until: jax.Array  # int32[]; the tick on which the action runs out


@dataclass(frozen=True, eq=False)
class TrainedPolicy(Policy):
    """Plays as it did in training: on its own form of the observation, and deciding only as often as then.

    It is shown the state so that it can do that in any set-up of its game, but reads only its own observation
    and mask.
    """

    agent: Agent
    weights: PyTree = None
    skip: SkipConfig = SkipConfig()  # noqa: RUF009 (it is frozen)

    views_state: ClassVar[bool] = True
    params_options: ClassVar[tuple[str, ...]] = ("weights",)  # so a run's checkpoints share their code

    def __repr__(self) -> str:
        return f"TrainedPolicy({self.agent.config.kind} network for {type(self.env).__name__})"

    @property
    def env(self) -> Environment:
        """The game as this policy observes it."""
        return self.agent.env

    @property
    def params(self) -> PyTree:
        return self.weights

    def init(self, key: jax.Array) -> _Held:
        noop = trees.index(actions.noop_action(self.env.action_spec, 1), 0)
        return _Held(self.agent.blank_memory(), noop, jnp.int32(0))

    def act(self, params: PyTree, memory: _Held, key: jax.Array, view: StateView) -> tuple[PyTree, _Held]:
        paced = with_skip(self.env, self.skip)
        if not isinstance(paced, FrameSkip):
            memory = self._decide(1, memory, params, key, view)
        else:
            due = (view.state.steps >= memory.until) | paced.interrupts(view.state)[view.player]
            memory = rarely(due, partial(self._decide, paced.max_ticks), memory, params, key, view, one_in=4)
        return memory.action, memory

    def _decide(self, ticks: int, held: _Held, weights: PyTree, key: jax.Array, view: StateView) -> _Held:
        state, seat = view.state, jnp.asarray(view.player, jnp.int32)
        obs: Any = self.env.observe(state, view.params)
        found = jax.tree.map(lambda spec, leaf: leaf.shape[not spec.shared :], self.env.observation_spec, obs)
        if found != jax.tree.map(lambda spec: spec.shape, self.env.observation_spec):
            raise ValueError(
                f"{self} was loaded for other options of the game; pass this game to load_policy"
            )
        obs = seen_by(seat, self.env.observation_spec, obs)
        # Or the compiler spends seconds on working through a constant mask, slot by slot.
        mask = jax.lax.optimization_barrier(trees.index(self.env.action_mask(state, view.params), seat))
        action, memory, *_ = self.agent.act(
            weights, held.memory, key, Sight(obs, seat, state.steps == 0), mask
        )
        return _Held(memory, action, state.steps + ticks)
