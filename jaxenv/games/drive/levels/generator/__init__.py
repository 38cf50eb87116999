"""The scene generator: road layouts, and traffic for them."""

from jaxenv.games.drive.levels.generator.generate import CAPACITY, LOG_CAPACITY, generate_scene

__all__ = ["CAPACITY", "LOG_CAPACITY", "generate_scene"]
