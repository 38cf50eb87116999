"""Action distributions. Each works on the last axis of its arrays, and takes any axes before that."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.actions import masked_logits, split_components, with_defaults_open


class MaskedCategorical:
    """Independent choices, one for each component, among the values that a mask allows.

    A component whose mask is all false is a certain 0, and adds no log-probability, entropy or gradient.

    Args:
        logits: `[..., column]`, with the components side by side.
        mask: `bool[..., column]`, expanded if the game packs it.
        sizes: Each component's number of values, as in the action's spec. Choices are then
            `int32[..., component]`. Without it there is one component, and choices are `int32[...]`.
        reads: As in `MultiDiscrete`. The components that the game does not read are then left out.
    """

    def __init__(
        self,
        logits: jax.Array,
        mask: jax.Array,
        sizes: Sequence[int] | None = None,
        reads: np.ndarray | None = None,
    ) -> None:
        self._has_components = sizes is not None
        self._sizes = tuple(sizes or logits.shape[-1:])
        self._reads = reads
        self._mask = jnp.asarray(mask, bool)
        self._logits = masked_logits(logits.astype(jnp.float32), self._mask, self._sizes)

    def sample(self, key: jax.Array) -> jax.Array:
        """A random choice."""
        return self._best(self._logits + jax.random.gumbel(key, self._logits.shape, jnp.float32))

    def mode(self) -> jax.Array:
        """The likeliest value of each component."""
        return self._best(self._logits)

    def log_prob(self, choice: jax.Array) -> jax.Array:
        """`float32[...]`, summed over the components."""
        return self._over_read_components(self._log_probs(), choice)

    def entropy(self) -> jax.Array:
        """`float32[...]`, in nats."""
        log_probs = self._log_probs()
        entropies = jnp.stack([-(jnp.exp(part) * part).sum(axis=-1) for part in log_probs], axis=-1)
        if self._reads is None:
            return entropies.sum(axis=-1)
        chance_read = (jnp.exp(log_probs[0])[..., None] * self._reads).sum(axis=-2)
        return (chance_read * entropies).sum(axis=-1)

    def allows(self, choice: jax.Array) -> jax.Array:
        """`bool[...]`: whether a choice has any chance."""
        forbidden = split_components(~with_defaults_open(self._mask, self._sizes), self._sizes)
        return self._over_read_components(forbidden, choice) == 0

    def _log_probs(self) -> list[jax.Array]:
        return [jax.nn.log_softmax(part) for part in split_components(self._logits, self._sizes)]

    def _best(self, scores: jax.Array) -> jax.Array:
        parts = split_components(scores, self._sizes)
        choice = jnp.stack([part.argmax(axis=-1) for part in parts], axis=-1).astype(jnp.int32)
        return choice if self._has_components else choice[..., 0]

    def _over_read_components(self, parts: list[jax.Array], choice: jax.Array) -> jax.Array:
        """The sum of each read component's entry for its chosen value."""
        choice = choice if self._has_components else choice[..., None]
        # Selected and not gathered, because a gather's gradient is a scatter.
        chosen = [
            jnp.where(choice[..., index, None] == np.arange(part.shape[-1]), part, 0).sum(axis=-1)
            for index, part in enumerate(parts)
        ]
        is_read = True if self._reads is None else jnp.asarray(self._reads)[choice[..., 0]]
        return jnp.where(is_read, jnp.stack(chosen, axis=-1), 0).sum(axis=-1)


class DiagonalNormal(NamedTuple):
    """Independent normal distributions, one for each entry of the last axis."""

    mean: jax.Array
    """`float32[..., entry]`."""

    log_std: jax.Array
    """The logarithms of the standard deviations, which broadcast to `mean`."""

    def sample(self, key: jax.Array) -> jax.Array:
        """A random choice, which nothing has clipped."""
        return self.mean + jnp.exp(self.log_std) * jax.random.normal(key, self.mean.shape, jnp.float32)

    def mode(self) -> jax.Array:
        """The mean."""
        return self.mean

    def log_prob(self, choice: jax.Array) -> jax.Array:
        """`float32[...]`, summed over the entries."""
        return jax.scipy.stats.norm.logpdf(choice, self.mean, jnp.exp(self.log_std)).sum(axis=-1)

    def entropy(self) -> jax.Array:
        """`float32[...]`, in nats."""
        each = self.log_std + math.log(2 * math.pi * math.e) / 2
        return jnp.broadcast_to(each, self.mean.shape).sum(axis=-1)

    def allows(self, choice: jax.Array) -> jax.Array:
        """`bool[...]`: whether a choice has any chance."""
        return jnp.isfinite(choice).all(axis=-1)
