"""`init`: starting a run from another run's weights."""

from jaxenv.core.specs import PyTree
from jaxenv.training.config import Config
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.networks.registry import with_own_defaults
from jaxenv.training.runs.checkpoints import Checkpoint, MisfitError
from jaxenv.training.runs.config_file import flat_settings
from jaxenv.training.runs.loading import require_same_game

_FREE_TO_CHANGE = ("network.max_units", "network.mirror", "network.precision")


def weights_to_start_from(config: Config, policy: TrainedPolicy) -> PyTree:
    """Those of `config.init`. It raises a ValueError that names the cause unless they fit `policy`."""
    assert config.init is not None
    checkpoint = Checkpoint.open(config.init)
    require_same_game(checkpoint, policy.env)
    try:
        return checkpoint.read("policy", policy.weight_shapes())
    except MisfitError as error:
        settled = config.model_copy(update={"network": with_own_defaults(config.network)})
        causes = "; ".join(_changes(checkpoint.config, settled)) or "the network's code has changed"
        raise ValueError(
            f"init does not fit this run, because {causes}. In {checkpoint.path}, {error.misfit}."
        ) from None


def _changes(earlier: Config, config: Config) -> list[str]:
    """The settings that may have changed the weights' shapes. The game's count only if no other has."""
    old, new = (
        flat_settings(each) | {"the number of value heads": each.ppo.num_values} for each in (earlier, config)
    )
    changed = [key for key in old | new if old.get(key) != new.get(key) and key not in _FREE_TO_CHANGE]
    of_network = [key for key in changed if key.startswith(("network.", "wrappers", "the number"))]
    of_game = [key for key in changed if key.startswith("game.")]
    return [f"{key} was {old.get(key)!r} and is now {new.get(key)!r}" for key in of_network or of_game]
