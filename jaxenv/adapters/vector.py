"""What the vector adapters share."""

from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.host_rows import HostRows
from jaxenv.adapters.packed import PackedBatch
from jaxenv.adapters.rows import Restart
from jaxenv.adapters.seats import Opponent
from jaxenv.core.environment import Environment
from jaxenv.core.samplers import Sampler
from jaxenv.kit import require_bool


def vector_rows(
    env: Environment,
    num_envs: int,
    restart: Restart,
    opponent: Opponent,
    seat: int,
    sampler: Sampler | None,
    packed: bool,
) -> HostRows:
    """A row for each learner of `num_envs` games. With one learner a game, there is nothing to pack."""
    games = HostBatch.of(env, num_envs, restart, opponent, seat, sampler)
    if require_bool("packed", packed) and len(games.learners) > 1:
        return PackedBatch(games.batch, games.learners, restart)
    return games
