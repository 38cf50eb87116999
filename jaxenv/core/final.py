"""`on_end`: the user's function of each finished slot's final observation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.core import specs
from jaxenv.core.environment import Environment
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees, update_slots

OnEnd: TypeAlias = Callable[[PyTree, PyTree, PyTree], PyTree]


class Shared(NamedTuple):
    """Says that a part of `end_args`, or of the result of `on_end`, has no player axis.

    It is needed only where a shape would also fit one, and it is taken off on the way.
    """

    value: PyTree
    """In `end_args`, leaves that are `[env, ...]`. In a result, leaves of any shape."""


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
        """`on_end`, with `view` before any views that it already has."""
        if isinstance(on_end, Viewed):
            return cls(lambda obs: on_end.view(view(obs)), on_end.on_end)
        return cls(view, on_end)

    def __call__(self, obs: PyTree, global_obs: PyTree, args: PyTree) -> PyTree:
        return self.on_end(self.view(obs), global_obs, args)


class _WithAxes(NamedTuple):
    """A tree without its Shared marks, and the env axis that each leaf has in a batch."""

    tree: PyTree
    env_axes: PyTree

    @classmethod
    def of(cls, marked: PyTree, axis_of: Callable[[Any, bool], int]) -> "_WithAxes":
        """`axis_of(leaf, is_shared)` gives a leaf's env axis."""

        def is_mark(node: Any) -> bool:
            return isinstance(node, Shared)

        def unmarked(node: Any) -> PyTree:
            return node.value if is_mark(node) else node

        def axes(node: Any) -> PyTree:
            return jax.tree.map(lambda leaf: axis_of(leaf, is_mark(node)), unmarked(node))

        return cls(*(jax.tree.map(part, marked, is_leaf=is_mark) for part in (unmarked, axes)))

    def of_slots(self, slots: jax.Array | int) -> PyTree:
        """Each leaf's entries for these slots, with the env axis first."""
        return jax.tree.map(lambda leaf, axis: jnp.moveaxis(leaf, axis, 0)[slots], self.tree, self.env_axes)


def _checked_args(args: PyTree, num_players: int, num_envs: int) -> _WithAxes:
    def env_axis(leaf: jax.Array, is_shared: bool) -> int:
        if leaf.shape[:2] == (num_players, num_envs) and not is_shared:
            return 1
        if leaf.shape[:1] == (num_envs,):
            return 0
        raise ValueError(
            f"A leaf of end_args must be [player, env, ...] or [env, ...], with {num_players} players and "
            f"{num_envs} envs, not {leaf.shape}. Close over what all slots share."
        )

    return _WithAxes.of(args, env_axis)


def _result_layout(env: Environment, on_end: OnEnd, args: PyTree) -> _WithAxes:
    """The shapes of one slot's result, and the env axis of each leaf."""
    viewed = Viewed.of(lambda obs: obs, on_end)
    found_axes = []

    def traced(obs: PyTree, global_obs: PyTree, args: PyTree) -> PyTree:
        obs = viewed.view(obs)
        # An observation that is handed back keeps the layout that its spec states.
        leaves = zip(jax.tree.leaves(env.observation_spec), jax.tree.leaves(obs), strict=True)
        shared_inputs = [leaf for spec, leaf in leaves if spec.shared] + jax.tree.leaves(global_obs)

        def env_axis(leaf: Any, is_shared: bool) -> int:
            is_shared = is_shared or any(leaf is each for each in shared_inputs)
            has_player_axis = jnp.shape(leaf)[:1] == (env.num_players,) and not is_shared
            return 1 if has_player_axis else 0

        result = _WithAxes.of(viewed.on_end(obs, global_obs, args), env_axis)
        found_axes.append(result.env_axes)
        return result.tree

    observations = specs.abstract((env.observation_spec, env.global_observation_spec), env.num_players)
    shapes = jax.eval_shape(traced, *observations, args)
    return _WithAxes(shapes, found_axes[0])


def no_final(env: Environment, sharding: SlotSharding, num_envs: int, on_end: OnEnd, args: PyTree) -> PyTree:
    """What `call_on_end` gives when no slot has ended."""

    def zeros(of_one_slot: jax.ShapeDtypeStruct, env_axis: int) -> jax.Array:
        shape = (*of_one_slot.shape[:env_axis], num_envs, *of_one_slot.shape[env_axis:])
        return sharding.constrain(jnp.zeros(shape, of_one_slot.dtype), lambda _: env_axis)

    first_slots_args = _checked_args(args, env.num_players, num_envs).of_slots(0)
    return jax.tree.map(zeros, *_result_layout(env, on_end, first_slots_args))


@jax.named_scope("on_end")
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
    """`on_end` of the slots that ended, and zeros for the others, which cost nothing.

    Args:
        env: The batch's environment.
        sharding: How its slots are split over devices.
        chunk: The slots of one turn of the loop.
        on_end: The user's function.
        states: `[env, ...]`, after the step and before any restart.
        ended: `bool[env]`.
        args: The user's `end_args`.
        params: The environment's.
    """
    checked = _checked_args(args, env.num_players, len(ended))
    layout = _result_layout(env, on_end, checked.of_slots(0))

    def on_device(states: Any, ended: jax.Array, args: PyTree, params: Any) -> PyTree:
        def of_one(state: Any, args: PyTree) -> PyTree:
            result = on_end(env.observe(state, params), env.global_observation(state, params), args)
            return _WithAxes.of(result, lambda *_: 0).tree

        def fill(_zeros: PyTree, slots: jax.Array) -> PyTree:
            return jax.vmap(of_one)(trees.index(states, slots), checked._replace(tree=args).of_slots(slots))

        zeros = jax.tree.map(lambda leaf: jnp.zeros((len(ended), *leaf.shape), leaf.dtype), layout.tree)
        results = update_slots(ended, fill, zeros, chunk)
        return jax.tree.map(lambda leaf, axis: jnp.moveaxis(leaf, 0, axis), results, layout.env_axes)

    on_devices = sharding.map(on_device, (0, 0, checked.env_axes, None), layout.env_axes)
    return on_devices(states, ended, checked.tree, params)
