"""Samplers choose each slot's next level when its episode ends."""

from jaxenv.core.samplers import Cyclic, Fixed, Prioritized, Sampler, Uniform, Weighted

__all__ = ["Cyclic", "Fixed", "Prioritized", "Sampler", "Uniform", "Weighted"]
