"""The distribution of one player's action, for each leaf of an action spec."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.actions import masked_logits, split_components
from jaxenv.core.specs import Categorical, Spec


class Offer(NamedTuple):
    """The units that get an order on this step. An action without a grid is one unit."""

    cells: jax.Array  # int32[unit]; places in the flattened grid
    mask: jax.Array  # bool[unit, column]; all false in a spare row
    deferred: jax.Array  # int32[]; units that had a choice, and no row


@dataclass(frozen=True)
class Choices:
    """Independent masked categoricals, one for each component of each unit."""

    spec: Categorical
    max_units: int | None = None

    @property
    def num_outputs(self) -> int:
        return sum(self.spec.sizes)

    def offer(self, key: jax.Array, mask: jax.Array) -> Offer:
        """Up to `max_units` of the cells that may do more than the no-op. The others will do the no-op."""
        mask = mask.reshape(-1, self.num_outputs)
        cells = jnp.arange(len(mask), dtype=jnp.int32)
        if not self._is_sparse:
            return Offer(cells, mask, jnp.int32(0))
        is_noop = np.concatenate(
            [np.arange(size) == self._noop[:, [part]] for part, size in enumerate(self.spec.sizes)], axis=1
        )
        acts = (mask & ~is_noop).any(axis=1)
        # From a random cell onward, so that no unit is always left out.
        start = jax.random.uniform(key, (), jnp.float32) * len(mask)
        priority = jnp.where(acts, 1 + jnp.where(cells < start, cells + len(mask), cells), 0)
        priority, cells = jax.lax.top_k(priority.astype(jnp.float32), self.max_units or 0)
        deferred = acts.sum(dtype=jnp.int32) - (priority > 0).sum(dtype=jnp.int32)
        return Offer(cells, mask[cells] & (priority > 0)[:, None], deferred)

    def sample(self, key: jax.Array, logits: jax.Array, offer: Offer) -> jax.Array:
        """`int32[unit, component]`."""
        noisy = logits + jax.random.gumbel(key, logits.shape, jnp.float32)
        parts = split_components(masked_logits(noisy, offer.mask, self.spec.sizes), self.spec.sizes)
        return jnp.stack([part.argmax(axis=-1) for part in parts], axis=-1).astype(jnp.int32)

    def log_prob_and_entropy(
        self, logits: jax.Array, offer: Offer, choice: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Summed over units, and over the components that the game reads."""
        parts = split_components(masked_logits(logits, offer.mask, self.spec.sizes), self.spec.sizes)
        parts = [jax.nn.log_softmax(part) for part in parts]
        picked = [choice[:, [index]] == np.arange(size) for index, size in enumerate(self.spec.sizes)]
        log_probs = jnp.stack([jnp.where(*pair, 0).sum(axis=-1) for pair in zip(picked, parts, strict=True)])
        entropies = jnp.stack([-(jnp.exp(part) * part).sum(axis=-1) for part in parts])
        if self.spec.reads is None:
            return log_probs.sum(), entropies.sum()
        is_read = jnp.asarray(self.spec.reads)[choice[:, 0]].T
        chance_read = (jnp.exp(parts[0])[..., None] * self.spec.reads).sum(axis=1).T
        return jnp.where(is_read, log_probs, 0).sum(), (chance_read * entropies).sum()

    def to_action(self, offer: Offer, choice: jax.Array) -> jax.Array:
        if self._is_sparse:
            cells = jnp.where(offer.mask.any(axis=1), offer.cells, len(self._noop))
            choice = jnp.asarray(self._noop).at[cells].set(choice, mode="drop")
        return choice.reshape(self.spec.shape)

    @property
    def _is_sparse(self) -> bool:
        return self.max_units is not None and self.max_units < math.prod(self.spec.grid)

    @property
    def _noop(self) -> np.ndarray:
        return np.broadcast_to(self.spec.noop, self.spec.shape).reshape(-1, len(self.spec.sizes))


@dataclass(frozen=True)
class Gaussian:
    """A diagonal normal distribution, in units of half the range where that is finite.

    The network gives `[2, entry]`: means, and logarithms of standard deviations. A choice is scored as it was
    drawn, and clipped only on its way to the game.
    """

    spec: Spec

    @property
    def num_outputs(self) -> int:
        return math.prod(self.spec.shape)

    def offer(self, key: jax.Array, mask: None) -> None:
        return None

    def sample(self, key: jax.Array, outputs: jax.Array, offer: None) -> jax.Array:
        mean, log_std = outputs
        return mean + jnp.exp(log_std) * jax.random.normal(key, mean.shape, jnp.float32)

    def log_prob_and_entropy(
        self, outputs: jax.Array, offer: None, choice: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        mean, log_std = outputs
        log_prob = jax.scipy.stats.norm.logpdf(choice, mean, jnp.exp(log_std))
        return log_prob.sum(), (log_std + math.log(2 * math.pi * math.e) / 2).sum()

    def to_action(self, offer: None, choice: jax.Array) -> jax.Array:
        bounded = np.isfinite(self.spec.low) & np.isfinite(self.spec.high)
        low, high = np.where(bounded, self.spec.low, -1) / 2, np.where(bounded, self.spec.high, 1) / 2
        action = choice.reshape(self.spec.shape) * (high - low) + (low + high)
        action = jnp.clip(action, self.spec.low, self.spec.high)
        whole = not jnp.issubdtype(self.spec.dtype, jnp.floating)
        return (jnp.round(action) if whole else action).astype(self.spec.dtype)


Distribution: TypeAlias = Choices | Gaussian


def distribution_of(spec: Spec, max_units: int | None = None) -> Distribution:
    return Choices(spec, max_units) if isinstance(spec, Categorical) else Gaussian(spec)
