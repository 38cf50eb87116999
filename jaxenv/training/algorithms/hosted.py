"""Running a user's Trainer with the league, the schedules and the metrics that the built-in ones have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.core.specs import PyTree
from jaxenv.kit import require_int, trees
from jaxenv.training.algorithms.base import BaseTrainer, Learned, Start
from jaxenv.training.algorithms.episode_counts import CountingBatch, CountingState
from jaxenv.training.algorithms.league import League, LeagueState
from jaxenv.training.algorithms.param_schedules import ParamSchedules
from jaxenv.training.algorithms.protocol import Trainer
from jaxenv.training.algorithms.state_parts import parts_of, with_parts_changed
from jaxenv.training.config import PPOConfig
from jaxenv.training.networks.agent import Agent


class HostedState(NamedTuple):
    """Everything that a run of a user's Trainer needs to go on."""

    weights: PyTree  # those of `own`
    own: Any  # the Trainer's state
    updates: jax.Array  # int32[]
    league: LeagueState | None


@dataclass(frozen=True, eq=False)
class Hosted(BaseTrainer):
    """A user's Trainer, which was built on `batch` and `agent`. It is checked as it is made."""

    trainer: Trainer
    batch: CountingBatch
    agent: Agent
    config: PPOConfig
    league: League | None
    param_schedules: ParamSchedules
    first_weights: PyTree

    def __post_init__(self) -> None:
        missing = [name for name in ("steps_per_update", "init", "update") if not hasattr(self.trainer, name)]
        if missing:
            raise self._breach(f"has no {missing[0]}")
        require_int(f"{type(self.trainer).__name__}.steps_per_update", self.trainer.steps_per_update, 1)
        jax.eval_shape(
            lambda key, params: self.update(self.init(key, params), params),
            jax.random.key(0),
            self.batch.params,
        )

    @property
    def steps_per_update(self) -> int:
        return self.trainer.steps_per_update

    def _first_state(self, start: Start, params: Any) -> HostedState:
        own = trees.strongly_typed(self.trainer.init(start.key, params, start.weights))
        if _forms(getattr(own, "weights", None)) != _forms(start.weights):
            raise self._breach("must keep the weights that init is given as its state's attribute `weights`")
        if (count := len(parts_of(own, _is_counting))) != 1:
            raise self._breach(f"must keep the batch's state in its own once, and has it {count} times")
        return HostedState(own.weights, own, jnp.int32(0), start.league)

    def _learn(self, state: HostedState, params: Any) -> Learned:
        result = self.trainer.update(state.own, params)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise self._breach("must return its state and a dict of metrics from update")
        own, metrics = trees.strongly_typed((result[0], dict(result[1])))
        before, after = _forms(state.own), _forms(own)
        for name in before | after:
            if before.get(name) != after.get(name):
                raise self._breach(
                    f"must return its state from update in the form that it got, but state{name} was "
                    f"{before.get(name, 'missing')} and is {after.get(name, 'missing')}"
                )
        for name, value in metrics.items():
            if jnp.shape(value):
                raise self._breach(f"must give each metric as a scalar, unlike {name!r}")
        (counting,) = parts_of(own, _is_counting)
        own = with_parts_changed(
            own, _is_counting, lambda part: part.replace(counts=trees.zeros_like(part.counts))
        )
        return Learned(state._replace(weights=own.weights, own=own), counting.counts, metrics)

    def _breach(self, cause: str) -> ValueError:
        return ValueError(f"The trainer {type(self.trainer).__name__} {cause}")


def _is_counting(node: Any) -> bool:
    return isinstance(node, CountingState)


def _forms(tree: PyTree) -> dict[str, str]:
    """Each leaf's dtype and shape, by its path."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path): f"{leaf.dtype}{list(leaf.shape)}" for path, leaf in leaves}
