"""Checks that a game plays on an accelerator as it does on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.episodes import fresh_params
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import code_path, jit_with_env, require_int

# Both absolute and relative. Even an integer game's rewards are sums of floats, which a device may fuse.
_INTEGER_GAME_TOLERANCE = 1e-6
_FLOAT_GAME_TOLERANCE = 1e-4
_NUDGE = 1e-6  # of a float, which is a few units in its last place
_NUDGES = 16


class DeviceComparison(NamedTuple):
    """What `check_device` found, where it found no fault."""

    exact: bool  # the game's state is all integers, and every one agreed
    episodes_ended: int
    close_calls: int  # steps on which a float game differed, but only where rounding decides on the CPU too


class _Moment(NamedTuple):
    """What a step gave. The action comes first, because a difference there explains the rest."""

    action: PyTree
    state: BatchState
    timestep: TimeStep


class _Side:
    """A batch on one device and one code path. It takes and gives NumPy arrays."""

    def __init__(self, batch: Batch, device: Any, accelerator: bool) -> None:
        self.batch, self.device, self.accelerator = batch, device, accelerator
        with self._chosen():
            self.params = fresh_params(batch.env)

    def reset(self, seed: int) -> _Moment:
        with self._chosen():
            return jax.device_get(_Moment(None, *self.batch.reset(jax.random.key(seed), params=self.params)))

    def step(self, seed: int, index: int, before: _Moment) -> _Moment:
        with self._chosen():
            key = jax.random.fold_in(jax.random.key(seed), index)
            timestep = before.timestep.replace(info={})
            return jax.device_get(_play(self.batch, key, before.state, timestep, self.params))

    @contextmanager
    def _chosen(self) -> Iterator[None]:
        with jax.default_device(self.device), code_path(accelerator=self.accelerator):
            yield


@jit_with_env(static_argnums=0)
def _play(batch: Batch, key: jax.Array, state: BatchState, timestep: TimeStep, params: Any) -> _Moment:
    action = batch.sample_action(key, timestep)
    return _Moment(action, *batch.step(state, action, last_obs=timestep.obs, params=params))


def check_device(
    env: Environment,
    *,
    num_envs: int = 16,
    steps: int | None = None,
    seed: int = 0,
    device: Any = None,
    reference: Environment | None = None,
) -> DeviceComparison:
    """Plays `env` at random on `device` and on the CPU, and raises an AssertionError where they first differ.

    `device` is by default JAX's first. It takes the accelerator's code paths even if it is a CPU. Without
    `steps`, it goes on until every slot has restarted. The CPU plays `reference`, if that is given.

    Each step starts from the CPU's state on both sides. A game whose state is all integers must agree
    exactly. Any other must agree within rounding, except in values that the CPU itself changes when the state
    is nudged by a rounding error, as when a car all but touches another.
    """
    most_steps = env.max_steps + 1 if steps is None else require_int("steps", steps, 1)
    cpu = _Side(Batch(reference or env, num_envs), jax.local_devices(backend="cpu")[0], accelerator=False)
    other = _Side(Batch(env, num_envs), device or jax.local_devices()[0], accelerator=True)
    _require_alike(
        "in params", jax.device_get(cpu.params), jax.device_get(other.params), _INTEGER_GAME_TOLERANCE
    )

    before = cpu.reset(seed)
    exact = not any(map(_is_float, jax.tree.leaves(env.unwrap(before.state.game))))
    tolerance = _INTEGER_GAME_TOLERANCE if exact else _FLOAT_GAME_TOLERANCE
    _require_alike("after the reset", before, other.reset(seed), tolerance)

    ends_in_slot, close_calls = np.zeros(num_envs, int), 0
    random = np.random.default_rng(seed)
    for index in range(most_steps):
        expected, found = cpu.step(seed, index, before), other.step(seed, index, before)
        faults = _differences(expected, found, tolerance)
        close_calls += _any(faults)
        for _ in range(0 if exact else _NUDGES):
            if _any(faults):
                unsteady = _differences(expected, cpu.step(seed, index, _nudged(before, random)), tolerance)
                faults = [fault & ~excuse for fault, excuse in zip(faults, unsteady, strict=True)]
        _require_none(f"on step {index + 1}", expected, found, faults)
        has_restarted = ends_in_slot > 0
        ends_in_slot += expected.timestep.done.all(axis=0)
        if steps is None and has_restarted.all():
            break
        before = expected
    return DeviceComparison(exact, int(ends_in_slot.sum()), close_calls)


def _is_float(leaf: Any) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jnp.floating))


def _any(flags: list[np.ndarray]) -> bool:
    return any(each.any() for each in flags)


def _nudged(moment: _Moment, random: np.random.Generator) -> _Moment:
    def nudge(leaf: np.ndarray) -> np.ndarray:
        if not _is_float(leaf):
            return leaf
        return (leaf * random.uniform(1 - _NUDGE, 1 + _NUDGE, leaf.shape)).astype(leaf.dtype)

    return moment._replace(state=moment.state.replace(game=jax.tree.map(nudge, moment.state.game)))


def _differences(expected: PyTree, found: PyTree, tolerance: float) -> list[np.ndarray]:
    """For each leaf, which of its values differ."""

    def differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if not _is_float(a):
            return np.asarray(a != b)
        rounding = max(tolerance, 2 * float(jnp.finfo(a.dtype).eps))
        return np.asarray(~np.isclose(b.astype(np.float32), a.astype(np.float32), rounding, tolerance, True))

    return jax.tree.leaves(jax.tree.map(differ, expected, found))


def _require_alike(when: str, expected: PyTree, found: PyTree, tolerance: float) -> None:
    _require_none(when, expected, found, _differences(expected, found, tolerance))


def _require_none(when: str, expected: PyTree, found: PyTree, faults: list[np.ndarray]) -> None:
    leaves = zip(jax.tree.leaves_with_path(expected), jax.tree.leaves(found), faults, strict=True)
    for (path, on_cpu), on_device, wrong in leaves:
        if wrong.any():
            first = tuple(np.argwhere(wrong)[0].tolist())
            name = jax.tree_util.keystr(path).removeprefix(".")
            raise AssertionError(
                f"The device differs {when}: {name}{list(first)} is {on_device[first]}, and on the CPU "
                f"{on_cpu[first]} ({wrong.sum():,} of its {wrong.size:,} values differ)"
            )
