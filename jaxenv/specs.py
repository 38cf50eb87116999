"""Shapes, dtypes and ranges of observations and actions."""

from jaxenv.core.specs import Box, Categorical, Discrete, MultiDiscrete, Spec

__all__ = ["Box", "Categorical", "Discrete", "MultiDiscrete", "Spec"]
