"""Multi-agent driving, after PufferDrive 2.0."""

from jaxenv.games.drive.bots.labels import logged_actions
from jaxenv.games.drive.config.vocabulary import Colour, Contact, LightState, ObjectType, RoadType, Role
from jaxenv.games.drive.env import Drive
from jaxenv.games.drive.exports.trajectories import Trajectories, simulate
from jaxenv.games.drive.exports.wosac import write_wosac_submission
from jaxenv.games.drive.levels.conversion import convert_scenes
from jaxenv.games.drive.levels.generator import generate_scene
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.records import LIGHT, OBJECT, light_dtype, object_dtype
from jaxenv.games.drive.levels.scene import Scene
from jaxenv.games.drive.levels.scene_files import load_scene, load_scenes
from jaxenv.games.drive.state import DriveParams, DriveState

__all__ = [
    "LIGHT",
    "OBJECT",
    "Colour",
    "Contact",
    "Drive",
    "DriveParams",
    "DriveState",
    "Level",
    "LightState",
    "ObjectType",
    "RoadType",
    "Role",
    "Scene",
    "Trajectories",
    "convert_scenes",
    "generate_scene",
    "light_dtype",
    "load_scene",
    "load_scenes",
    "logged_actions",
    "object_dtype",
    "simulate",
    "write_wosac_submission",
]
