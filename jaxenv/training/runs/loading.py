"""From a config or a checkpoint to a game or a policy."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from jaxenv.core import registry
from jaxenv.core.bots import bot_names
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.kit import user_path
from jaxenv.training.config import Config
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.hold_out import without_held_out
from jaxenv.training.runs.repeatability import with_precision


def make_game(config: Config, changes: Mapping[str, Any] | None = None) -> Environment:
    """The config's game with all its levels, perhaps with some options changed.

    Its speed options are left out, because they may not suit this machine.
    """
    options = {
        name: value for name, value in config.game.options.items() if name not in speed_options(config)
    }
    return registry.make_from_plain(config.game.name, {**options, **(changes or {})})


def make_training_game(config: Config) -> Environment:
    """The game that a run trains on, which lacks the levels that are held out."""
    game = registry.make_from_plain(config.game.name, config.game.options)
    return without_held_out(game, config.levels.held_out)


def speed_options(config: Config) -> tuple[str, ...]:
    """The options of the config's game that change no result."""
    return getattr(registry.factory_of(config.game.name), "speed_options", ())


def streams(env: Environment) -> bool:
    """Whether its pool holds only a part of its data set."""
    return env.level_store is not None and env.level_store.pool_size < env.level_store.count


def describe_game(game: Environment) -> dict[str, Any]:
    """What a checkpoint notes of its game."""
    view = {name: getattr(game, name) for name in game.view_options}
    return {"class": type(game).__name__, "version": game.version, "view_options": view}


def load_policy(run: str | os.PathLike[str], env: Environment | None = None) -> TrainedPolicy:
    """The policy of a checkpoint, or of a run's latest, to play in `env` or else in its own game."""
    checkpoint = Checkpoint.open(run)
    config, trained_on = checkpoint.config, checkpoint.notes["game"]
    game = (make_game(config) if env is None else env).unwrapped
    if type(game).__name__ != trained_on["class"]:
        raise ValueError(
            f"{checkpoint.path} belongs to another game: it was trained on {trained_on['class']}, "
            f"and this is {type(game).__name__}"
        )
    if config.network.precision == "auto":  # the run has not stored one, and no device may decide it
        config = with_precision(config, "float32")
    view = trained_on["view_options"]
    agent = Agent(dataclasses.replace(game, **view) if view else game, config.network)
    weights = checkpoint.read("policy", jax.eval_shape(agent.init, jax.random.key(0)))
    return TrainedPolicy(agent, jax.tree.map(jnp.asarray, weights), config.skip)


def find_player(env: Environment, name: str) -> Policy:
    """One of the game's bots by name, or a trained policy by its folder."""
    return load_policy(user_path(name), env) if names_a_run(env, name) else env.bot(name)


def names_a_run(env: Environment, name: str) -> bool:
    """Whether a player's name is a folder, and not one of the game's bots."""
    path = user_path(name)
    return name not in bot_names(env) and (path.is_dir() or len(path.parts) > 1)
