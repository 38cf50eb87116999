"""A run's opponents and its teacher. A checkpoint holds all that it takes to play those that are runs."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxenv.core.bots import bot_names
from jaxenv.core.environment import Environment
from jaxenv.core.policies import Policy
from jaxenv.training.config import Config
from jaxenv.training.runs.baselines import baseline_named
from jaxenv.training.runs.checkpoints import Checkpoint, saved_checkpoints
from jaxenv.training.runs.loading import PolicyDescription, find_player, load_policy, with_stored_weights
from jaxenv.training.runs.processes import say


class Player(NamedTuple):
    """One entry of `league.opponents`, or `teacher.policy`."""

    label: str  # its name in the metrics, which stays the one that it had when the run began
    policy: Policy
    run_id: str | None = None  # this and the next are None for a bot
    description: PolicyDescription | None = None

    def as_notes(self) -> dict[str, Any] | None:
        """What a checkpoint stores beside its weights."""
        if self.description is None:
            return None
        return {"label": self.label, "run_id": self.run_id, **self.description.model_dump(mode="json")}


class _Stored(NamedTuple):
    """Where a checkpoint keeps another run's policy."""

    role: str  # "opponent" or "teacher"
    name: str  # in the checkpoint's config
    weights: str  # how the names of its arrays begin, in the item "trainer"


def find(name: str, game: Environment) -> Player:
    """A player of a new run."""
    if name in bot_names(game) or not (Path(name).is_absolute() or baseline_named(name)):
        return Player(name, find_player(game, name))
    theirs = Checkpoint.open(name)
    return Player(
        name, load_policy(theirs.path, game), theirs.run_id, PolicyDescription.in_checkpoint(theirs)
    )


def resume_opponents(run: Path, config: Config, game: Environment, checkpoint: Checkpoint) -> list[Player]:
    """The opponents that a checkpoint holds. It raises a ValueError if the config names others."""
    try:
        return _resume_opponents(config, game, checkpoint)
    except ValueError as error:
        raise ValueError(f"{run} cannot be resumed with these opponents: {error}") from None


def resume_teacher(run: Path, name: str, game: Environment, checkpoint: Checkpoint) -> Player:
    """The teacher that a checkpoint holds. It raises a ValueError if `name` is another."""
    notes = checkpoint.notes["teacher"]
    if notes is None:
        return Player(name, game.bot(name))
    stored = _Stored("teacher", checkpoint.stored_config.teacher.policy or "", "state.teacher.")
    try:
        return _resume(name, stored, notes, game, checkpoint)
    except ValueError as error:
        raise ValueError(f"{run} cannot be resumed with this teacher: {error}") from None


def _resume_opponents(config: Config, game: Environment, checkpoint: Checkpoint) -> list[Player]:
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
        stored = _Stored("opponent", old_names[index], f"opponents.{index}.")
        if name in bot_names(game):
            opponents.append(Player(name, game.bot(name)))
        elif "opponents" in checkpoint.notes:
            opponents.append(_resume(name, stored, checkpoint.notes["opponents"][index], game, checkpoint))
        else:
            opponents.append(_resume_from_format_1(name, stored, game, checkpoint))
    return opponents


def _resume(
    name: str, stored: _Stored, notes: dict[str, Any], game: Environment, checkpoint: Checkpoint
) -> Player:
    described = {key: value for key, value in notes.items() if key in PolicyDescription.model_fields}
    description = PolicyDescription(**described)
    policy = with_stored_weights(description.policy_for(game), checkpoint, "trainer", stored.weights)
    player = Player(notes["label"], policy, notes["run_id"], description)
    theirs = _checkpoints_at(name)
    if not theirs:  # its folder is gone, so there is only the name to go by
        is_same = Path(name).name == Path(stored.name).name
    else:
        names_whole_runs = "checkpoints" not in (Path(name).parent.name, Path(stored.name).parent.name)
        is_same_run = names_whole_runs and theirs[-1].run_id == player.run_id
        is_same = is_same_run or any(_holds(each, player, game) for each in theirs)
    if not is_same:
        raise _another_player(name, stored)
    return player


def _resume_from_format_1(name: str, stored: _Stored, game: Environment, checkpoint: Checkpoint) -> Player:
    """That format has the opponent's weights alone, so the rest must come from its folder."""
    theirs = _checkpoints_at(name)
    if not theirs:
        raise ValueError(
            f"there is no checkpoint in {name}, and a run in format 1 needs its opponent's folder once more"
        )
    description = PolicyDescription.in_checkpoint(theirs[-1])
    policy = with_stored_weights(description.policy_for(game), checkpoint, "trainer", stored.weights)
    player = Player(stored.name, policy, theirs[-1].run_id, description)
    if not any(_holds(each, player, game) for each in theirs):
        has_moved = Path(name).name == Path(stored.name).name and not Path(stored.name).exists()
        if name != stored.name and not has_moved:
            raise _another_player(name, stored)
        say(f"{name} no longer has the weights that this run plays against. It is taken to have trained on.")
    return player


def _another_player(name: str, stored: _Stored) -> ValueError:
    if name == stored.name:
        return ValueError(
            f"{name} now holds another {stored.role} than the one that it has played; move that away"
        )
    return ValueError(f"the config has {name}, which is not the {stored.role} that was at {stored.name}")


def _checkpoints_at(name: str) -> list[Checkpoint]:
    """Those of a run that can be opened, or the one that is named."""
    if baseline_named(name):  # a later release may have trained it again, and the run keeps its own copy
        return []
    found = []
    for path in saved_checkpoints(Path(name)) or [Path(name)]:
        try:
            found.append(Checkpoint.open(path))
        except (ValueError, OSError):
            continue
    return found


def _holds(theirs: Checkpoint, player: Player, game: Environment) -> bool:
    """Whether a checkpoint has this very policy."""
    try:
        other = load_policy(theirs.path, game)
    except ValueError:  # it is damaged, or of another game
        return False
    if PolicyDescription.in_checkpoint(theirs) != player.description:
        return False
    return all(map(np.array_equal, jax.tree.leaves(other.weights), jax.tree.leaves(player.policy.params)))
