"""Multi-agent driving, as PufferDrive 2.0 plays it."""

from jaxenv.games.drive.bots.labels import logged_actions
from jaxenv.games.drive.config.vocabulary import Contact, ObjectType, RoadType, Role
from jaxenv.games.drive.env import Drive
from jaxenv.games.drive.levels.conversion import convert_scenes
from jaxenv.games.drive.levels.generator import generate_scene
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.scene import OBJECT, Scene
from jaxenv.games.drive.levels.scene_files import load_scene
from jaxenv.games.drive.state import DriveParams, DriveState

__all__ = [
    "OBJECT",
    "Contact",
    "Drive",
    "DriveParams",
    "DriveState",
    "Level",
    "ObjectType",
    "RoadType",
    "Role",
    "Scene",
    "convert_scenes",
    "generate_scene",
    "load_scene",
    "logged_actions",
]
