"""Checks that a game plays on an accelerator as it does on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.episodes import fresh_params
from jaxenv.core.params import Params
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

    exact: bool
    """Whether the game's state is all integers, every one of which agreed."""

    episodes_ended: int
    """The episodes that ended during the comparison, in all slots."""

    close_calls: int
    """The steps on which a float game differed, but only where rounding decides on the CPU too."""


class _Step(NamedTuple):
    """What a step gave. The action comes first, because a difference there explains the rest."""

    action: PyTree
    state: BatchState
    timestep: TimeStep


class _Side:
    """A batch on one device and one code path. It takes and gives NumPy arrays."""

    def __init__(self, batch: Batch, device: jax.Device, accelerator: bool) -> None:
        self.batch = batch
        self.device = device
        self.accelerator = accelerator
        with self._chosen():
            self.params = fresh_params(batch.env)

    def reset(self, seed: int) -> _Step:
        with self._chosen():
            return jax.device_get(_Step(None, *self.batch.reset(jax.random.key(seed), params=self.params)))

    def step(self, seed: int, index: int, before: _Step) -> _Step:
        with self._chosen():
            key = jax.random.fold_in(jax.random.key(seed), index)
            timestep = before.timestep.replace(info={})
            return jax.device_get(_play(self.batch, key, before.state, timestep, self.params))

    @contextmanager
    def _chosen(self) -> Iterator[None]:
        with jax.default_device(self.device), code_path(accelerator=self.accelerator):
            yield


@jit_with_env(static_argnums=0)
def _play(batch: Batch, key: jax.Array, state: BatchState, timestep: TimeStep, params: Params) -> _Step:
    action = batch.sample_action(key, timestep)
    return _Step(action, *batch.step(state, action, last_obs=timestep.obs, params=params))


def check_device(
    env: Environment,
    *,
    num_envs: int = 16,
    steps: int | None = None,
    seed: int = 0,
    device: jax.Device | None = None,
    reference: Environment | None = None,
) -> DeviceComparison:
    """Plays `env` at random on `device` and on the CPU, and raises an AssertionError where they first differ.

    Each step starts from the CPU's state on both sides. A game whose state is all integers must agree
    exactly. Any other must agree within rounding, except in values that the CPU itself changes when the state
    is nudged by a rounding error, as when a car all but touches another.

    Args:
        env: A game, with or without wrappers.
        num_envs: The slots of the batch.
        steps: How many to play. By default it goes on until every slot has restarted.
        seed: For the levels, the actions and the game's own draws.
        device: By default JAX's first. It takes the accelerator's code paths even if it is a CPU.
        reference: What the CPU plays in place of `env`, such as another implementation of it.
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

    ends_in_slot = np.zeros(num_envs, int)
    close_calls = 0
    random = np.random.default_rng(seed)
    for index in range(most_steps):
        expected = cpu.step(seed, index, before)
        found = other.step(seed, index, before)
        faults = _differences(expected, found, tolerance)
        close_calls += _any(faults)
        for _ in range(0 if exact else _NUDGES):
            if not _any(faults):
                break
            nudged = cpu.step(seed, index, _nudged(before, random))
            unsteady = _differences(expected, nudged, tolerance)
            faults = [fault & ~excuse for fault, excuse in zip(faults, unsteady, strict=True)]
        _require_none(f"on step {index + 1}", expected, found, faults)
        has_restarted = ends_in_slot > 0  # before this step, so that a step of each new episode is compared
        ends_in_slot += expected.timestep.done.all(axis=0)
        if steps is None and has_restarted.all():
            break
        before = expected
    return DeviceComparison(exact, int(ends_in_slot.sum()), close_calls)


def _is_float(leaf: np.ndarray) -> bool:
    return bool(jnp.issubdtype(leaf.dtype, jnp.floating))


def _any(flags: list[np.ndarray]) -> bool:
    return any(each.any() for each in flags)


def _nudged(step: _Step, random: np.random.Generator) -> _Step:
    """`step`, with each float of the game's state moved by about a rounding error."""

    def nudge(leaf: np.ndarray) -> np.ndarray:
        if not _is_float(leaf):
            return leaf
        return (leaf * random.uniform(1 - _NUDGE, 1 + _NUDGE, leaf.shape)).astype(leaf.dtype)

    game = jax.tree.map(nudge, step.state.game)
    return step._replace(state=step.state.replace(game=game))


def _differences(expected: PyTree, found: PyTree, tolerance: float) -> list[np.ndarray]:
    """For each leaf, which of its values differ."""

    def differ(on_cpu: np.ndarray, on_device: np.ndarray) -> np.ndarray:
        if not _is_float(on_cpu):
            return np.asarray(on_cpu != on_device)
        relative = max(tolerance, 2 * float(jnp.finfo(on_cpu.dtype).eps))  # a half float rounds coarsely
        on_cpu, on_device = on_cpu.astype(np.float32), on_device.astype(np.float32)
        return np.asarray(~np.isclose(on_device, on_cpu, rtol=relative, atol=tolerance, equal_nan=True))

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
