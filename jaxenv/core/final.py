"""`on_end`: the user's function of each finished slot's final observation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.core import specs
from jaxenv.core.environment import Environment
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees, update_slots

OnEnd: TypeAlias = Callable[[PyTree, PyTree, PyTree], PyTree]


def final_observation(obs: PyTree, global_obs: PyTree, args: PyTree) -> PyTree:
    """The `on_end` that keeps the final observation as it is."""
    return obs


@dataclass(frozen=True, eq=False)
class Viewed:
    """An `on_end` whose observation first passes through `view`, for wrappers outside the Batch."""

    view: Callable[[PyTree], PyTree]
    on_end: OnEnd

    @classmethod
    def of(cls, view: Callable[[PyTree], PyTree], on_end: "OnEnd | Viewed") -> "Viewed":
        if isinstance(on_end, Viewed):
            return cls(lambda obs: on_end.view(view(obs)), on_end.on_end)
        return cls(view, on_end)

    def __call__(self, obs: PyTree, global_obs: PyTree, args: PyTree) -> PyTree:
        return self.on_end(self.view(obs), global_obs, args)


def _arg_axis(leaf: jax.Array, num_players: int, num_envs: int) -> int:
    if leaf.shape[:2] == (num_players, num_envs):
        return 1
    if leaf.shape[:1] == (num_envs,):
        return 0
    raise ValueError(
        f"A leaf of end_args must be [player, env, ...] or [env, ...], with {num_players} players and "
        f"{num_envs} envs, not {leaf.shape}. Close over what all slots share."
    )


def _result_layout(env: Environment, on_end: OnEnd, args: PyTree) -> tuple[PyTree, PyTree]:
    """The shapes of one slot's result, and the env axis of each leaf."""
    axes, viewed = [], Viewed.of(lambda obs: obs, on_end)

    def record_axes(obs: PyTree, global_obs: PyTree, args: PyTree) -> PyTree:
        obs = viewed.view(obs)
        result = viewed.on_end(obs, global_obs, args)
        leaves = zip(jax.tree.leaves(env.observation_spec), jax.tree.leaves(obs), strict=True)
        shared = [leaf for spec, leaf in leaves if spec.shared] + jax.tree.leaves(global_obs)

        def axis(leaf: Any) -> int:
            # A shared array that is handed back has no player axis, even if its length is the player count.
            return int(jnp.shape(leaf)[:1] == (env.num_players,) and not any(leaf is x for x in shared))

        axes.append(jax.tree.map(axis, result))
        return result

    observations = specs.abstract((env.observation_spec, env.global_observation_spec), env.num_players)
    return jax.eval_shape(record_axes, *observations, args), axes[0]


def no_final(env: Environment, sharding: SlotSharding, num_envs: int, on_end: OnEnd, args: PyTree) -> PyTree:
    """What `call_on_end` gives when no slot has ended."""

    def of_first_slot(leaf: jax.Array) -> jax.Array:
        return jnp.take(leaf, 0, axis=_arg_axis(leaf, env.num_players, num_envs))

    def zeros(of_one_slot: jax.ShapeDtypeStruct, env_axis: int) -> jax.Array:
        shape = (*of_one_slot.shape[:env_axis], num_envs, *of_one_slot.shape[env_axis:])
        return sharding.constrain(jnp.zeros(shape, of_one_slot.dtype), lambda _: env_axis)

    return jax.tree.map(zeros, *_result_layout(env, on_end, jax.tree.map(of_first_slot, args)))


def call_on_end(
    env: Environment,
    sharding: SlotSharding,
    chunk: int,
    on_end: OnEnd,
    states: Any,
    ended: jax.Array,
    args: PyTree,
    params: Any,
) -> PyTree:
    """`on_end` of the slots that `ended`, and zeros for the others, which cost nothing."""
    arg_axes = jax.tree.map(lambda leaf: _arg_axis(leaf, env.num_players, len(ended)), args)

    def of_slots(args: PyTree, slots: jax.Array | int) -> PyTree:
        return jax.tree.map(lambda leaf, axis: jnp.moveaxis(leaf, axis, 0)[slots], args, arg_axes)

    shapes, axes = _result_layout(env, on_end, of_slots(args, 0))

    def on_device(states: Any, ended: jax.Array, args: PyTree, params: Any) -> PyTree:
        def of_one(state: Any, args: PyTree) -> PyTree:
            return on_end(env.observe(state, params), env.global_observation(state, params), args)

        def fill(_zeros: PyTree, slots: jax.Array) -> PyTree:
            return jax.vmap(of_one)(trees.index(states, slots), of_slots(args, slots))

        zeros = jax.tree.map(lambda leaf: jnp.zeros((len(ended), *leaf.shape), leaf.dtype), shapes)
        results = update_slots(ended, fill, zeros, chunk)
        return jax.tree.map(lambda leaf, axis: jnp.moveaxis(leaf, 0, axis), results, axes)

    return sharding.map(on_device, (0, 0, arg_axes, None), axes)(states, ended, args, params)
