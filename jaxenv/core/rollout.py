"""A compiled loop in which a policy plays a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeAlias

import jax
import jax.numpy as jnp

from jaxenv.core.environment import Environment
from jaxenv.core.final import OnEnd, Shared
from jaxenv.core.inner_actions import checked_action
from jaxenv.core.last_obs import Observed, scan_over_last_obs
from jaxenv.core.pool_check import require_own_pool
from jaxenv.core.sharding import SlotSharding
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, require_choice, require_int, trees, varying_like
from jaxenv.kit.code_paths import for_own_devices


class Carry(NamedTuple):
    """Where a rollout starts or stops."""

    state: Any
    """The batch's."""

    timestep: TimeStep
    """The one that came with `state`, unchanged."""

    memory: PyTree = None
    """The policy's."""


class Transition(NamedTuple):
    """One step of a rollout: what the policy saw, what it did, and what followed from that.

    The fields are a TimeStep's, so their leaves are `[player, env, ...]`, after the step axis of a rollout.
    """

    obs: PyTree
    """What the policy acted on."""

    action_mask: PyTree
    """What it was allowed."""

    active: jax.Array
    """`bool`. The action counted, so this is the loss mask."""

    first: jax.Array
    """`bool`. `obs` opens an episode."""

    action: PyTree
    """What the policy played."""

    extras: PyTree
    """What else it returned."""

    reward: jax.Array
    """`float32`. It and the fields below followed from the action, and belong to the episode of `obs`."""

    terminated: jax.Array
    """`bool`. The game ended the player's episode with this step."""

    truncated: jax.Array
    """`bool`. A limit did."""

    done: jax.Array
    """`bool`. The player is out after this step."""

    info: dict[str, Any]
    """The step's own, with `final` if there is an `on_end`."""


class EndArgs(NamedTuple):
    """The `args` of `on_end` in a rollout."""

    weights: PyTree
    """The rollout's."""

    memory: PyTree
    """The slot's own, as the policy left it on this step."""


PolicyFunction: TypeAlias = Callable[[PyTree, PyTree, jax.Array, TimeStep], tuple[PyTree, PyTree, PyTree]]
Keep: TypeAlias = Callable[[Transition], PyTree]


class Playable(Protocol):
    """What a rollout needs of a Batch, or of a wrapper that has its methods."""

    @property
    def env(self) -> Environment: ...

    @property
    def num_envs(self) -> int: ...

    @property
    def devices(self) -> Sequence[Any] | None: ...

    @property
    def params(self) -> Any: ...

    @property
    def step(self) -> Callable[..., tuple[Any, TimeStep]]: ...

    @property
    def _shows_own_obs(self) -> bool:
        """Whether a TimeStep's `obs` is the environment's own, which the next step may write over."""


class WithRollout:
    """Gives `rollout` to a Playable."""

    def rollout(
        self: Playable,
        key: jax.Array,
        policy: PolicyFunction,
        start: Carry | tuple[Any, ...],
        num_steps: int,
        *,
        weights: PyTree = None,
        keep: Sequence[str] | Keep | None = None,
        on_end: OnEnd | None = None,
        memory_axes: PyTree = 1,
        params: Any = None,
    ) -> tuple[Carry, Any]:
        """Let `policy` play `num_steps` steps in every slot, in one compiled loop.

        Args:
            key: The policy's randomness. Step `t` gets `jax.random.split(key, num_steps)[t]`.
            policy: `policy(weights, memory, key, timestep)` returns `(action, memory, extras)`, with the
                action as `[player, env, ...]`. The other two are any trees of arrays, or None. It clears its
                own memory where `timestep.first`.
            start: The `(state, timestep)` from `reset`, with the first memory as a third entry if there is
                one; or the Carry from the last call. It stays valid.
            num_steps: The length of the loop.
            weights: What `policy` and `on_end` read. New values compile nothing.
            keep: The names of the Transition's fields to stack, which leaves the others None; or a function
                from a Transition to what is stacked. By default all is kept.
            on_end: As in `step`. Its `args` has `weights`, and its slot's slice of `memory`.
            memory_axes: The env axis of the memory's leaves, as `vmap` takes axes: 1 for `[player, env,
                ...]`, 0 for `[env, ...]`, None for what all slots share, or a tree of those. Devices split
                that axis. A scalar is always shared.
            params: As in `step`.

        Returns:
            The Carry to go on from, and the Transitions, with leaves `[step, player, env, ...]`.

        The functions are part of the compiled program, so pass the same ones each time.
        """
        policy, keep = _checked_policy(policy), _as_function(keep)
        num_steps = require_int("num_steps", num_steps, 0)
        params = self.params if params is None else params
        start = _checked_start(start)
        axes = _axis_of_each_leaf(memory_axes, start.memory, self.num_envs)
        loop = _Loop(self, policy, keep, on_end, axes)
        require_own_pool(self.env.unwrap(start.state.game), params.levels)
        return loop.run(num_steps, key, loop.settled(start), weights, params)


@dataclass(frozen=True)
class _Loop:
    """The static half of a rollout. Equal ones share their code."""

    batch: Playable
    policy: PolicyFunction
    keep: Keep
    on_end: OnEnd | None
    memory_axes: tuple[int | None, ...]  # the env axis of each leaf of the memory

    @property
    def devices(self) -> Sequence[Any] | None:
        return self.batch.devices

    def settled(self, carry: Carry) -> Carry:
        """With the types and the placement that a rollout returns, so that going on compiles nothing."""
        leaves, structure = jax.tree.flatten(trees.strongly_typed(carry.memory))
        placed = SlotSharding(self.devices).place(tuple(leaves), self.memory_axes)
        return Carry(carry.state, _without_final(carry.timestep), jax.tree.unflatten(structure, placed))

    @jit_with_env(static_argnums=(0, 1))
    @for_own_devices
    def run(
        self, num_steps: int, key: jax.Array, start: Carry, weights: PyTree, params: Any
    ) -> tuple[Carry, Any]:
        start = varying_like(start, start, key, weights, params)
        scan: Callable[..., tuple[Carry, Any]] = jax.lax.scan
        if self.batch._shows_own_obs:
            scan = partial(
                scan_over_last_obs,
                env=self.batch.env,
                sharding=SlotSharding(self.devices),
                params=params,
                observed=lambda carry: Observed(carry.state.game, carry.timestep.obs),
                with_obs=lambda carry, obs: carry._replace(timestep=carry.timestep.replace(obs=obs)),
            )
        end, kept = scan(partial(self._step, weights, params), start, jax.random.split(key, num_steps))
        return self.settled(end), kept

    def _step(self, weights: PyTree, params: Any, carry: Carry, key: jax.Array) -> tuple[Carry, PyTree]:
        seen = carry.timestep
        action, memory, extras = self._checked_result(self.policy(weights, carry.memory, key, seen), carry)
        on_end, end_args = self._bound_on_end(weights, memory)
        state, result = self.batch.step(carry.state, action, on_end=on_end, end_args=end_args, params=params)
        transition = Transition(
            obs=seen.obs,
            action_mask=seen.action_mask,
            active=seen.active,
            first=seen.first,
            action=action,
            extras=extras,
            reward=result.reward,
            terminated=result.terminated,
            truncated=result.truncated,
            done=result.done,
            info=result.info,
        )
        after = Carry(state, _without_final(result), memory)
        return varying_like(after, carry), self.keep(transition)

    def _checked_result(self, result: Any, carry: Carry) -> tuple[PyTree, PyTree, PyTree]:
        if not isinstance(result, tuple) or len(result) != 3:
            found = f"{len(result)} values" if isinstance(result, tuple) else _described(result)
            raise TypeError(
                f"A policy must return (action, memory, extras), with None for what it lacks, not {found}"
            )
        action, memory, extras = result
        memory = trees.strongly_typed(memory)
        if _described(memory) != _described(carry.memory):
            raise TypeError(
                f"A policy must return its memory in the form that it got, {_described(carry.memory)}, not "
                f"{_described(memory)}. The first memory is the third entry of start."
            )
        return checked_action(self.batch.env, action, self.batch.num_envs), memory, extras

    def _bound_on_end(self, weights: PyTree, memory: PyTree) -> tuple[OnEnd | None, PyTree]:
        """`on_end` and `end_args` for `step`, which slices all of `end_args` by slot."""
        if (on_end := self.on_end) is None:
            return None, None

        leaves, structure = jax.tree.flatten(memory)
        to_slice = [
            None if axis is None else Shared(jnp.moveaxis(leaf, axis, 0))
            for leaf, axis in zip(leaves, self.memory_axes, strict=True)
        ]

        def with_args(obs: PyTree, global_obs: PyTree, sliced: list[jax.Array | None]) -> PyTree:
            own = [whole if part is None else part for whole, part in zip(leaves, sliced, strict=True)]
            return on_end(obs, global_obs, EndArgs(weights, jax.tree.unflatten(structure, own)))

        return with_args, to_slice


def _axis_of_each_leaf(memory_axes: PyTree, memory: PyTree, num_envs: int) -> tuple[int | None, ...]:
    found: list[int | None] = []

    def add(axis: int | None, part: PyTree) -> None:
        for shape in map(jnp.shape, jax.tree.leaves(part)):
            if shape and axis is not None and shape[axis : axis + 1] != (num_envs,):
                raise ValueError(
                    f"A leaf of the memory has shape {shape}, so its axis {axis} is not the batch's "
                    f"{num_envs} envs. Say which is with memory_axes, or give None for one that has none."
                )
            found.append(axis if shape else None)

    jax.tree.map(add, memory_axes, memory, is_leaf=lambda axis: axis is None)
    return tuple(found)


@dataclass(frozen=True)
class _Fields:
    """The `keep` that names fields. Unlike a closure, it equals another with the same names."""

    names: frozenset[str]

    def __call__(self, transition: Transition) -> Transition:
        dropped: dict[str, Any] = {name: None for name in Transition._fields if name not in self.names}
        return transition._replace(**dropped)


def _as_function(keep: Sequence[str] | Keep | None) -> Keep:
    if callable(keep):
        return keep
    if keep is None:
        keep = Transition._fields
    names = [keep] if isinstance(keep, str) else list(keep)
    for name in names:
        require_choice("field to keep", name, Transition._fields)
    return _Fields(frozenset(names))


def _checked_policy(policy: Any) -> PolicyFunction:
    if not callable(policy):
        hint = " A Policy or a bot plays one seat, through Opponents."
        is_for_one_seat = hasattr(policy, "act") or isinstance(policy, str)
        raise TypeError(
            "policy must be a function of (weights, memory, key, timestep), "
            f"not a {type(policy).__name__}.{hint if is_for_one_seat else ''}"
        )
    return policy


def _checked_start(start: Any) -> Carry:
    if not (isinstance(start, tuple) and len(start) in (2, 3) and isinstance(start[1], TimeStep)):
        raise TypeError(
            "start must be (state, timestep) as from reset, or (state, timestep, memory), or the Carry that "
            "is the first result of a rollout"
        )
    return Carry(*start)


def _without_final(timestep: TimeStep) -> TimeStep:
    """A carry keeps one structure, and only a step with `on_end` has `info["final"]`."""
    return timestep.replace(info={name: each for name, each in timestep.info.items() if name != "final"})


def _described(tree: PyTree) -> Any:
    """`tree` with each leaf's dtype and shape in its place."""
    return jax.tree.map(lambda leaf: f"{jnp.result_type(leaf)}{list(jnp.shape(leaf))}", tree)
