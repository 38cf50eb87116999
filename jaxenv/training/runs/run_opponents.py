"""A league's opponents from other runs. A checkpoint holds all that it takes to play them again."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.bots import bot_names
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.training.config import Config, NetworkConfig, SkipConfig
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runs.checkpoints import Checkpoint, saved_checkpoints
from jaxenv.training.runs.loading import describe_game, find_player, load_policy
from jaxenv.training.runs.processes import say


class Opponent(NamedTuple):
    """One entry of `league.opponents`."""

    label: str  # its name in the metrics, which stays the one that it had when the run began
    policy: Policy
    run_id: str | None = None  # None for a bot

    def as_notes(self) -> dict[str, Any] | None:
        """What a checkpoint stores beside its weights."""
        if self.run_id is None or not isinstance(self.policy, TrainedPolicy):
            return None
        return {"label": self.label, "run_id": self.run_id, **_describe(self.policy)}


def find_opponents(config: Config, game: Environment) -> list[Opponent]:
    """The opponents of a new run."""
    return [_find(name, game) for name in config.league.opponents]


def resume_opponents(run: Path, config: Config, game: Environment, checkpoint: Checkpoint) -> list[Opponent]:
    """The opponents that a checkpoint holds. It raises a ValueError if the config names others."""
    try:
        return _resume_all(config, game, checkpoint)
    except ValueError as error:
        raise ValueError(f"{run} cannot be resumed with these opponents: {error}") from None


def _resume_all(config: Config, game: Environment, checkpoint: Checkpoint) -> list[Opponent]:
    names, old_names = config.league.opponents, checkpoint.stored_config.league.opponents

    def bots_in(opponents: tuple[str, ...]) -> list[str | None]:
        return [name if name in bot_names(game) else None for name in opponents]

    for old_name, notes in zip(old_names, checkpoint.notes.get("opponents", ()), strict=False):
        if notes is None:
            game.bot(old_name)  # it was a bot, and this raises if it has not been registered again
    if bots_in(names) != bots_in(old_names):
        raise ValueError(f"league.opponents was {list(old_names)} and is now {list(names)}")
    opponents = []
    for index, name in enumerate(names):
        if name in bot_names(game):
            opponents.append(Opponent(name, game.bot(name)))
        elif "opponents" in checkpoint.notes:
            opponents.append(_resume(name, index, game, checkpoint))
        else:
            opponents.append(_resume_from_format_1(name, index, game, checkpoint))
    return opponents


def _find(name: str, game: Environment) -> Opponent:
    if name in bot_names(game) or not Path(name).is_absolute():
        return Opponent(name, find_player(game, name))
    theirs = Checkpoint.open(name)
    return Opponent(name, load_policy(theirs.path, game), theirs.run_id)


def _resume(name: str, index: int, game: Environment, checkpoint: Checkpoint) -> Opponent:
    notes, old_name = checkpoint.notes["opponents"][index], checkpoint.stored_config.league.opponents[index]
    policy = _rebuild(notes, index, game, checkpoint)
    theirs = _checkpoints_at(name)
    if not theirs:  # its folder is gone, so there is only the name to go by
        is_same = Path(name).name == Path(old_name).name
    else:
        names_whole_runs = "checkpoints" not in (Path(name).parent.name, Path(old_name).parent.name)
        is_same_run = names_whole_runs and theirs[-1].run_id == notes["run_id"]
        is_same = is_same_run or any(_holds(each, policy, game) for each in theirs)
    if not is_same:
        raise _another_opponent(name, old_name)
    return Opponent(notes["label"], policy, notes["run_id"])


def _resume_from_format_1(name: str, index: int, game: Environment, checkpoint: Checkpoint) -> Opponent:
    """That format has the opponent's weights alone, so the rest must come from its folder."""
    old_name, theirs = checkpoint.stored_config.league.opponents[index], _checkpoints_at(name)
    if not theirs:
        raise ValueError(
            f"there is no checkpoint in {name}, and a run in format 1 needs its opponent's folder once more"
        )
    policy = _rebuild(_describe(load_policy(theirs[-1].path, game)), index, game, checkpoint)
    if not any(_holds(each, policy, game) for each in theirs):
        has_moved = Path(name).name == Path(old_name).name and not Path(old_name).exists()
        if name != old_name and not has_moved:
            raise _another_opponent(name, old_name)
        say(f"{name} no longer has the weights that this run plays against. It is taken to have trained on.")
    return Opponent(old_name, policy, theirs[-1].run_id)


def _another_opponent(name: str, old_name: str) -> ValueError:
    if name == old_name:
        return ValueError(
            f"{name} now holds another opponent than the one that it has played; move that away"
        )
    return ValueError(f"league.opponents has {name}, which is not the opponent that was at {old_name}")


def _describe(policy: TrainedPolicy) -> dict[str, Any]:
    return {
        "network": policy.agent.config.model_dump(mode="json"),
        "skip": policy.skip.model_dump(mode="json"),
        "view_options": describe_game(policy.env)["view_options"],
    }


def _rebuild(notes: dict[str, Any], index: int, game: Environment, checkpoint: Checkpoint) -> TrainedPolicy:
    view, game = notes["view_options"], game.unwrapped
    agent = Agent(dataclasses.replace(game, **view) if view else game, NetworkConfig(**notes["network"]))
    weights = checkpoint.read("trainer", jax.eval_shape(agent.init, jax.random.key(0)), f"opponents.{index}.")
    return TrainedPolicy(agent, jax.tree.map(jnp.asarray, weights), SkipConfig(**notes["skip"]))


def _checkpoints_at(name: str) -> list[Checkpoint]:
    """Those of a run that can be opened, or the one that is named."""
    found = []
    for path in saved_checkpoints(Path(name)) or [Path(name)]:
        try:
            found.append(Checkpoint.open(path))
        except (ValueError, OSError):
            continue
    return found


def _holds(theirs: Checkpoint, policy: TrainedPolicy, game: Environment) -> bool:
    """Whether a checkpoint has this very policy."""
    try:
        other = load_policy(theirs.path, game)
    except ValueError:  # it is damaged, or of another game
        return False
    if _describe(other) != _describe(policy):
        return False
    return all(map(np.array_equal, jax.tree.leaves(other.weights), jax.tree.leaves(policy.weights)))
