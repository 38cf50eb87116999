"""What an algorithm must offer for a run to train with it."""

from collections.abc import Mapping
from typing import Any, Protocol

import jax

from jaxenv.core.specs import PyTree


class Trainer(Protocol):
    """An algorithm that learns an Agent's weights by playing a batch. Its methods must be pure.

    Its state is any tree of arrays. That has the attribute `weights`, and holds the batch's state once,
    perhaps inside a Carry.
    """

    @property
    def steps_per_update(self) -> int:
        """How many steps one update plays, summed over slots."""

    def init(self, key: jax.Array, params: Any, weights: PyTree) -> Any:
        """The first state, with a new episode in every slot.

        Args:
            key: It decides every random draw of the run.
            params: To pass to the batch.
            weights: The Agent's first weights, which are random or come from `--init`.
        """

    def update(self, state: Any, params: Any) -> tuple[Any, Mapping[str, jax.Array]]:
        """Play and learn. It returns the next state, and scalars that become columns of `metrics.csv`.

        Args:
            state: From `init` or the last update.
            params: To pass to the batch. They hold the league's opponents and the scheduled numbers.
        """
