"""The ids behind `gymnasium.make` and `gymnasium.make_vec`."""

from typing import Any


def register_gymnasium_id(
    gymnasium_id: str, game: str, opponent: str | None = "random", **options: Any
) -> None:
    """Make a registered game known to Gymnasium, if that is installed. The game is loaded at first use.

    Args:
        gymnasium_id: The id for `gymnasium.make`, such as "jaxenv/MicroRTS-v0".
        game: The game's name for `jaxenv.make`.
        opponent: The bot that plays the other seats by default.
        options: Defaults for the game's options.
    """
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
