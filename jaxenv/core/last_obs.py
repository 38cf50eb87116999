"""Writing a batch's observation over its last one, for the games whose `reobserve_batch` gains by that."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp

from jaxenv.core import layout
from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees, varying_like

C = TypeVar("C")


class Observed(NamedTuple):
    """A batch's games, and their observation."""

    game: Any
    """The environment's State, with leaves `[env, ...]`."""

    obs: PyTree
    """As in a batch's TimeStep, `[player, env, ...]`."""


def reads_last_obs(env: Environment, last: Observed, params: Params) -> bool:
    """Whether `reobserve_batch` has a use for the last observation. It is traced to find out, and not run.

    The answer depends on the game, on the wrappers round it, and on the code path.
    """

    def from_last(obs: PyTree) -> PyTree:
        return env.reobserve_batch(last.game, params, last.game, obs)

    program = jax.make_jaxpr(from_last)(last.obs).jaxpr
    operands = [operand for equation in program.eqns for operand in equation.invars]
    read = {id(variable) for variable in [*operands, *program.outvars]}
    return any(id(leaf) in read for leaf in program.invars)


def reobserve(env: Environment, sharding: SlotSharding, game: Any, last: Observed, params: Params) -> PyTree:
    """The observation of `game`, written over `last.obs` by each device of `sharding` for its own slots."""

    def on_device(game: Any, last: Observed, params: Params) -> PyTree:
        obs = env.reobserve_batch(game, params, last.game, last.obs)
        return varying_like(trees.strongly_typed(obs), last.obs)

    obs_axes = layout.env_axes_of_spec(env.observation_spec)
    return sharding.map(on_device, (0, Observed(0, obs_axes), None), obs_axes)(game, last, params)


class _Lagging(NamedTuple):
    """A loop's carry whose observation is still that of the games before its last step."""

    carry: Any
    observed_game: Any


def scan_over_last_obs(
    step: Callable[[C, Any], tuple[C, Any]],
    start: C,
    inputs: PyTree,
    *,
    env: Environment,
    sharding: SlotSharding,
    params: Params,
    observed: Callable[[C], Observed],
    with_obs: Callable[[C, PyTree], C],
) -> tuple[C, Any]:
    """`lax.scan(step, start, inputs)` for a `step` that calls `Batch.step`, and carries its observation.

    Giving `Batch.step` a `last_obs` would not do. XLA copies an array before writing over it, unless the
    write depends on all its readers, and a critic or a stack of observations is a reader that the step does
    not depend on. So each turn begins by observing, and the step's own observation is dropped unmade.

    Args:
        step: From a carry and one input to the next carry and one output.
        start: The first carry.
        inputs: Its leaves are `[step, ...]`.
        env: The batch's environment.
        sharding: How the batch's slots are split over devices.
        params: Those that `step` plays with.
        observed: Reads the games and their observation from a carry.
        with_obs: Replaces the observation in a carry.
    """
    num_steps = len(jax.tree.leaves(inputs)[0])
    if not num_steps or not reads_last_obs(env, observed(start), params):
        return jax.lax.scan(step, start, inputs)

    def current_obs(lagging: _Lagging, obs: PyTree) -> PyTree:
        game = observed(lagging.carry).game
        return reobserve(env, sharding, game, Observed(lagging.observed_game, obs), params)

    def turn(lagging: _Lagging, numbered: tuple[jax.Array, Any]) -> tuple[_Lagging, Any]:
        index, step_input = numbered
        game, obs = observed(lagging.carry)
        # The first turn has its observation already. A `cond` would copy it, so this loop runs once or never.
        obs = jax.lax.fori_loop(0, jnp.minimum(index, 1), lambda _, obs: current_obs(lagging, obs), obs)
        after, output = step(with_obs(lagging.carry, obs), step_input)
        return _Lagging(with_obs(after, obs), game), output

    first = _Lagging(start, observed(start).game)
    end, outputs = jax.lax.scan(turn, first, (jnp.arange(num_steps), inputs))
    final_obs = current_obs(end, observed(end.carry).obs)
    return with_obs(end.carry, final_obs), outputs
