"""From a config or a checkpoint to a game or a policy."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp

from jaxenv.core import registry
from jaxenv.core.batch import Batch
from jaxenv.core.bots import bot_names
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.training.config import Config, GameConfig, NetworkConfig, SkipConfig, WrapperConfig
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.networks.wrapping import (
    observation_clip,
    policy_wrappers,
    with_normalizers,
    with_wrappers,
)
from jaxenv.training.runs.baselines import run_path
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.hold_out import without_held_out
from jaxenv.training.runs.repeatability import with_precision
from jaxenv.training.setting_types import LISTED, Table
from jaxenv.wrappers.following import rewrapped


class PolicyDescription(Table):
    """All that it takes, beside its weights, to play a run's policy. Checkpoints store it by these names."""

    network: NetworkConfig
    skip: SkipConfig
    view_options: dict[str, Any]
    wrappers: Annotated[tuple[WrapperConfig, ...], LISTED] = ()
    num_values: int = 1
    wrapped_game: GameConfig | None = None  # the run's game, if that is registered with wrappers

    @classmethod
    def of(cls, config: Config, game_notes: Mapping[str, Any]) -> Self:
        """`game_notes` are what `describe_game` gave for the config's game."""
        return cls(
            network=config.network,
            skip=config.skip,
            view_options=game_notes["view_options"],
            wrappers=config.wrappers,
            num_values=config.ppo.num_values,
            wrapped_game=config.game if game_notes.get("is_wrapped") else None,
        )

    @classmethod
    def in_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        """That of a checkpoint's own policy."""
        config = checkpoint.config
        if config.network.precision == "auto":  # the run has not stored one, and no device may decide it
            config = with_precision(config, "float32")
        return cls.of(config, checkpoint.notes["game"])

    def policy_for(self, env: Environment) -> TrainedPolicy:
        """The policy, without weights, to play in any set-up of its game."""
        game = dataclasses.replace(env.unwrapped, **self.view_options) if self.view_options else env.unwrapped
        if self.wrapped_game is not None:
            registered = registry.make_from_plain(self.wrapped_game.name, self.wrapped_game.options)
            game = rewrapped(game, policy_wrappers(registered))
        played = with_wrappers(game, self.wrappers)
        clip = observation_clip(with_normalizers(Batch(played, 1), self.wrappers))
        agent = Agent(played, self.network, num_values=self.num_values, normalized=clip is not None)
        return TrainedPolicy(agent, None, self.skip, clip)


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


def describe_game(env: Environment) -> dict[str, Any]:
    """What a checkpoint notes of the game that its config makes."""
    game = env.unwrapped
    return {
        "class": type(game).__name__,
        "version": game.version,
        "view_options": {name: getattr(game, name) for name in game.view_options},
        "is_wrapped": bool(policy_wrappers(env)),
    }


def require_same_game(checkpoint: Checkpoint, env: Environment) -> None:
    """Raise unless a checkpoint was trained on that game, with whatever options."""
    trained_on, game = checkpoint.notes["game"]["class"], type(env.unwrapped).__name__
    if game != trained_on:
        raise ValueError(
            f"{checkpoint.path} belongs to another game: it was trained on {trained_on}, and this is {game}"
        )


def with_stored_weights(
    policy: TrainedPolicy, checkpoint: Checkpoint, item: str, within: str = ""
) -> TrainedPolicy:
    """`policy` with the weights that `Checkpoint.read` finds there."""
    weights = checkpoint.read(item, policy.weight_shapes(), within)
    return dataclasses.replace(policy, weights=jax.tree.map(jnp.asarray, weights))


def load_policy(run: str | os.PathLike[str], env: Environment | None = None) -> TrainedPolicy:
    """A trained policy, with the wrappers, the statistics and the pace that it had in training.

    Args:
        run: A checkpoint's folder, a run's for its latest, or a name such as "baseline:microrts_8x8".
        env: The game that it will play. By default the one that it was trained on.
    """
    checkpoint = Checkpoint.open(run)
    env = make_game(checkpoint.config) if env is None else env
    require_same_game(checkpoint, env)
    policy = PolicyDescription.in_checkpoint(checkpoint).policy_for(env)
    return with_stored_weights(policy, checkpoint, "policy")


def find_player(env: Environment, name: str) -> Policy:
    """One of the game's bots by name, or a trained policy by its folder."""
    return load_policy(name, env) if names_a_run(env, name) else env.bot(name)


def names_a_run(env: Environment, name: str) -> bool:
    """Whether a player's name is a folder or a baseline, and not one of the game's bots."""
    path = run_path(name)
    return name not in bot_names(env) and (path.is_dir() or len(path.parts) > 1)
