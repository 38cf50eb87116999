"""Which levels of an endless generator a run has drawn.

A generator of small levels repeats itself, so a new seed alone does not make a level unseen. Each episode's
key follows from the one before it in its slot, so the draws can be made again without playing.
"""

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import keys
from jaxenv.core.samplers import Uniform
from jaxenv.training.runs.lineage import Stage

MOST_DRAWS = 2**20  # later episodes are left out, because each draw's level has to be generated again


def drawn_levels(stage: Stage, count: int) -> np.ndarray | None:
    """The ids, of `count` levels, on which the run started episodes, or None if that is not known."""
    last_keys = stage.read_slot_keys()
    if last_keys is None:
        return None
    num_envs = len(last_keys)
    _, reset_key, _ = jax.random.split(jax.random.key(stage.config.seed), 3)  # as `PPO.init` splits it
    slot_keys = keys.one_per_slot(reset_key, num_envs)
    most_episodes = stage.steps // num_envs + 1

    drawn = []
    has_more = np.ones(num_envs, bool)
    for _ in range(min(most_episodes, -(-MOST_DRAWS // num_envs))):
        slot_keys, level_ids = _next_episodes(slot_keys, count)
        drawn.append(np.asarray(level_ids)[has_more])
        has_more &= (np.asarray(slot_keys) != last_keys).any(axis=1)
        if not has_more.any():
            break
    return np.unique(np.concatenate(drawn))


@jax.jit
def _next_episodes(slot_keys: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
    """The key and the level that a Batch gives each slot's next episode."""
    num_envs = len(slot_keys)
    derived = keys.derive(slot_keys, jnp.zeros(num_envs, jnp.int32))
    sampler = Uniform()
    level_keys, ended = keys.typed(derived.next_level), jnp.ones(num_envs, bool)
    level_ids, _ = sampler.sample(sampler.init(count, num_envs), level_keys, ended)
    return derived.next_episode, level_ids
