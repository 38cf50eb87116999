"""Shapes, dtypes and ranges of observations and actions."""

from jaxenv.core.actions import narrowed
from jaxenv.core.layout import env_axes_of_spec
from jaxenv.core.specs import Box, Categorical, Discrete, MultiDiscrete, PyTree, Spec

__all__ = [
    "Box",
    "Categorical",
    "Discrete",
    "MultiDiscrete",
    "PyTree",
    "Spec",
    "env_axes_of_spec",
    "narrowed",
]
