"""The ids behind `gymnasium.make` and `gymnasium.make_vec`."""

from typing import Any


def register_gymnasium_id(
    gymnasium_id: str, game: str, opponent: str | None = "random", **options: Any
) -> None:
    """Make a registered game known to Gymnasium, if that is installed. The game is loaded at first use."""
    try:
        import gymnasium
    except ImportError:
        return
    if gymnasium_id not in gymnasium.registry:
        gymnasium.register(
            gymnasium_id,
            entry_point="jaxenv.adapters.gymnasium:Env",
            vector_entry_point="jaxenv.adapters.gymnasium:VectorEnv",
            kwargs={"env": game, "opponent": opponent, **options},
        )
