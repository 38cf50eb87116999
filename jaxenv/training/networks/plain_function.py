"""A trained policy as a function of NumPy arrays, for use in another engine."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxenv.core.specs import PyTree, Spec
from jaxenv.kit import require_int
from jaxenv.training.networks.agent import Agent, AgentInput


class PolicyFunction:
    """A function from an observation and a mask to an action. `TrainedPolicy.as_function` makes one.

    It keeps its random key, and the network's memory of each row.
    """

    observation_spec: PyTree
    """What it takes as one row's observation. That is after any wrappers, and before any normaliser."""

    action_mask_spec: PyTree
    """What it takes as one row's mask."""

    action_spec: PyTree
    """What it gives as one row's action."""

    def __init__(self, agent: Agent, decide: Callable[..., Any], weights: PyTree, seed: int) -> None:
        self.observation_spec = agent.env.observation_spec
        self.action_mask_spec = agent.env.action_mask_spec
        self.action_spec = agent.env.action_spec
        self._num_players = agent.env.num_players
        self._initial_memory = agent.initial_memory()
        self._memory: PyTree = None
        self._weights = weights
        self._key = jax.random.key(require_int("seed", seed, 0, 2**32 - 1))

        def decide_rows(weights: PyTree, memory: PyTree, key: jax.Array, seen: AgentInput, mask: Any) -> Any:
            key, rows_key = jax.random.split(key)
            row_keys = jax.random.split(rows_key, len(seen.seat))
            return key, *jax.vmap(decide, (None, 0, 0, 0, 0))(weights, memory, row_keys, seen, mask)

        self._decide_rows = jax.jit(decide_rows)

    def __call__(
        self, obs: PyTree, action_mask: PyTree = None, *, seat: ArrayLike = 0, first: ArrayLike = False
    ) -> PyTree:
        """The action, as NumPy arrays with the leading axes of `obs`.

        Args:
            obs: One player's observation, or many on leading axes. Any dtype that holds its values will do.
            action_mask: With the same leading axes. It may be left out only if the action is continuous.
            seat: Which player each row is. It matters to a policy that was trained with `network.mirror`.
            first: Whether each row begins an episode, which clears its memory.
        """
        rows = _leading_axes(self.observation_spec, obs)
        seats = np.broadcast_to(seat, rows).ravel()
        if seats.dtype.kind not in "iu" or ((seats < 0) | (seats >= self._num_players)).any():
            raise ValueError(f"seat must be an integer from 0 to {self._num_players - 1}, not {seat!r:.80}")
        seen = AgentInput(
            obs=_as_rows("obs", self.observation_spec, obs, rows),
            seat=seats.astype(np.int32),  # type: ignore[arg-type]
            first=np.broadcast_to(np.asarray(first, bool), rows).ravel(),  # type: ignore[arg-type]
        )
        mask = _as_rows("action_mask", self.action_mask_spec, action_mask, rows)
        memory = self._memory_of(np.asarray(seen.first))
        self._key, action, self._memory = self._decide_rows(self._weights, memory, self._key, seen, mask)
        return jax.tree.map(lambda leaf: np.array(leaf).reshape(rows + leaf.shape[1:]), action)

    def _memory_of(self, first: np.ndarray) -> PyTree:
        if self._memory is None or first.all():
            return jax.tree.map(
                lambda leaf: np.broadcast_to(leaf, first.shape + leaf.shape), self._initial_memory
            )
        remembered = len(jax.tree.leaves(self._memory)[0])
        if remembered != len(first):
            raise ValueError(f"This policy remembers {remembered} rows and got {len(first)}; pass first=True")
        return self._memory


def _leaves_like(what: str, specs: PyTree, tree: PyTree) -> list[np.ndarray]:
    structure: Any = jax.tree.structure(specs)
    try:
        leaves = structure.flatten_up_to(dict(tree) if isinstance(tree, dict) else tree)
    except (ValueError, TypeError):
        leaves = [None]
    if any(leaf is None for leaf in leaves):
        raise ValueError(f"{what} must have the structure of {specs}")
    return [np.asarray(leaf) for leaf in leaves]


def _leading_axes(specs: PyTree, obs: PyTree) -> tuple[int, ...]:
    leaf = _leaves_like("obs", specs, obs)[0]
    return leaf.shape[: max(leaf.ndim - len(jax.tree.leaves(specs)[0].shape), 0)]


def _as_rows(what: str, specs: PyTree, tree: PyTree, rows: tuple[int, ...]) -> PyTree:
    """`tree` with one leading axis and the dtypes of `specs`, which it must fit."""

    def checked(spec: Spec, leaf: np.ndarray) -> np.ndarray:
        if leaf.shape != rows + spec.shape:
            raise ValueError(f"{what} must have shape {rows + spec.shape}, not {leaf.shape}")
        if not spec.in_range(leaf).all():
            raise ValueError(f"{what} has values from {leaf.min()} to {leaf.max()}, which {spec} lacks")
        return leaf.astype(spec.dtype).reshape(-1, *spec.shape)

    leaves = map(checked, jax.tree.leaves(specs), _leaves_like(what, specs, tree))
    return jax.tree.unflatten(jax.tree.structure(specs), list(leaves))
