"""Networks by the names that `network.kind` gives them."""

import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn

from jaxenv.core.named import Registry, call_with_options
from jaxenv.training.config import NetworkConfig
from jaxenv.training.networks.built_in import BUILT_IN_KINDS, ActorCritic

ALL_UNITS = 2**14  # as `max_units`; no board has more cells

NETWORKS = Registry("network", "network.kind", dict.fromkeys(BUILT_IN_KINDS, ActorCritic))

# The keys of [network] that a network of the user's own gets, if it has an argument of that name.
_SIZES = ("width", "depth", "channels", "blocks", "view_radius", "memory")
_FLAX_FIELDS = ("parent", "name")


def register_network(name: str, factory: Callable[..., nn.Module]) -> None:
    """Add a network that a config can name as `network.kind`.

    Args:
        name: Small letters, digits and `_`.
        factory: Usually a `flax.linen.Module` class, whose `__call__` takes a NetworkInput and returns a
            NetworkOutput. An argument named `width`, `depth`, `channels`, `blocks`, `view_radius` or
            `memory` is set by that key of `[network]`, and any other by `[network.options]`.
    """
    NETWORKS.add(name, factory)


def with_own_defaults(config: NetworkConfig) -> NetworkConfig:
    """The config with its kind's own defaults written in, so that a run keeps them if the code changes."""
    if config.kind in BUILT_IN_KINDS:
        return config
    parameters = inspect.signature(NETWORKS.find(config.kind)).parameters
    defaults = {
        name: each.default
        for name, each in parameters.items()
        if isinstance(each.default, bool | int | float | str) and name not in _FLAX_FIELDS
    }
    sizes = {name: defaults.pop(name) for name in _SIZES if name in defaults}
    given = config.model_dump(exclude_unset=True)
    return NetworkConfig(**{"max_units": ALL_UNITS, **sizes, **given, "options": defaults | config.options})


def build_network(factory: Callable[..., nn.Module], config: NetworkConfig) -> nn.Module:
    """The module that a config describes, from the factory of its kind."""
    what = f"network {config.kind!r}"
    if config.kind in BUILT_IN_KINDS:
        return call_with_options(what, lambda: factory(config), (), config.options)
    misplaced = [name for name in config.options if name in _SIZES]
    if misplaced:
        raise ValueError(f"Set network.{misplaced[0]}, and not network.options.{misplaced[0]}")
    accepted = inspect.signature(factory).parameters
    if config.memory != "none" and "memory" not in accepted:
        raise ValueError(f"network.memory is {config.memory!r}, but the {what} has no argument named memory")
    sizes: dict[str, Any] = {name: getattr(config, name) for name in _SIZES if name in accepted}
    return call_with_options(what, factory, (), sizes | config.options)
