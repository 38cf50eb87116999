"""Algorithms by the names that a config's `algorithm` gives them."""

from collections.abc import Callable

from jaxenv.core.named import Registry
from jaxenv.training.algorithms.clone import Clone
from jaxenv.training.algorithms.ppo import PPO
from jaxenv.training.algorithms.protocol import Trainer

BUILT_IN_ALGORITHMS = {"ppo": PPO, "clone": Clone}

ALGORITHMS = Registry("algorithm", "algorithm", BUILT_IN_ALGORITHMS)


def register_algorithm(name: str, factory: Callable[..., Trainer]) -> None:
    """Add an algorithm that a config can name.

    Args:
        name: Small letters, digits and `_`.
        factory: `factory(batch, agent, config, **algorithm_options)` returns a Trainer. The batch has the
            config's game, league, wrappers and skip, and the Agent has its network.
    """
    ALGORITHMS.add(name, factory)
