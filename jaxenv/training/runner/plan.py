"""Everything about a run that can be checked before anything is compiled or written."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jaxenv.core.environment import Environment
from jaxenv.training.algorithms.base import BaseTrainer
from jaxenv.training.config import Config
from jaxenv.training.networks.registry import with_own_defaults
from jaxenv.training.runs import other_runs, resuming
from jaxenv.training.runs.assembly import OtherPolicies, assemble_trainer
from jaxenv.training.runs.checkpoints import Checkpoint, first_game_version, for_game_version
from jaxenv.training.runs.contents import Contents
from jaxenv.training.runs.lineage import stages_of
from jaxenv.training.runs.loading import describe_game, make_game, make_training_game
from jaxenv.training.runs.loggers import check_loggers
from jaxenv.training.runs.other_runs import Player
from jaxenv.training.runs.repeatability import with_precision, with_settled_precision
from jaxenv.training.runs.run_folder import Findings
from jaxenv.training.runs.seeds import with_runs_of_own_seed


class Plan(NamedTuple):
    """A run that has passed every check."""

    config: Config
    checkpoint: Checkpoint | None  # that it goes on from
    trainer: BaseTrainer
    lineup_labels: list[str]  # the name in the metrics of each lineup's opponent
    judges: list[Player]  # the opponents of its evaluations
    notes: dict[str, Any]  # for each of its checkpoints


def plan_run(run: Path, config: Config, findings: Findings, devices: Sequence[Any] | None) -> Plan:
    """The plan for a folder that holds `findings`, or a ValueError that says why there can be none."""
    checkpoint = findings.checkpoint
    config = _settled(run, config, findings, devices)
    check_loggers(tensorboard=config.run.tensorboard, wandb_project=config.run.wandb)
    game = make_training_game(config)
    contents = Contents.of(config, make_game(config) if config.levels.held_out else game)
    teacher_name = config.teacher.policy
    if checkpoint:
        resuming.require_same_contents(run, checkpoint, config, contents)
        resuming.require_same_init(run, checkpoint, config)
        opponents = other_runs.resume_opponents(run, config, game, checkpoint)
        teacher = (
            None if teacher_name is None else other_runs.resume_teacher(run, teacher_name, game, checkpoint)
        )
        origins = {
            name: checkpoint.notes[name]
            for name in ("init_run_id", "earlier_stages")
            if name in checkpoint.notes
        }
        origins["first_game_version"] = first_game_version(checkpoint.notes)
    else:
        opponents = [other_runs.find(name, game) for name in config.league.opponents]
        teacher = None if teacher_name is None else other_runs.find(teacher_name, game)
        origins = _origins(run, config, teacher)

    others = OtherPolicies([opponent.policy for opponent in opponents], teacher and teacher.policy)
    # A checkpoint has the weights, so the run that they began in may be gone.
    to_assemble = config.model_copy(update={"init": None}) if checkpoint else config
    trainer = assemble_trainer(to_assemble, game, others, devices)
    by_name = dict(zip(config.league.opponents, opponents, strict=True))
    lineups = trainer.league.names if trainer.league else ()
    notes = {
        "game": describe_game(game),
        "run_id": checkpoint.run_id if checkpoint else uuid.uuid4().hex,
        "contents": contents.as_notes(),
        "opponents": [opponent.as_notes() for opponent in opponents],
        "teacher": teacher and teacher.as_notes(),
        **origins,
    }
    labels = [by_name[name].label if name in by_name else name for name in lineups]
    return Plan(config, checkpoint, trainer, labels, _judges(config, game, by_name), notes)


def _settled(run: Path, config: Config, findings: Findings, devices: Sequence[Any] | None) -> Config:
    """The config as the run stores it, which must agree with any that the folder has."""
    checkpoint = findings.checkpoint
    config = with_runs_of_own_seed(config).model_copy(update={"network": with_own_defaults(config.network)})
    config = with_settled_precision(config, checkpoint.stored_config if checkpoint else None, devices)
    if checkpoint:
        config = for_game_version(config, first_game_version(checkpoint.notes))
        config = resuming.with_files_of_moved_run(config, run, checkpoint)
        resuming.require_same_settings(run, checkpoint.stored_config, config)
    elif findings.unsaved_config:
        unsaved = with_precision(findings.unsaved_config, config.network.precision)
        resuming.require_same_settings(run, unsaved, config)
    return config


def _origins(run: Path, config: Config, teacher: Player | None) -> dict[str, Any]:
    """What a new run notes of the runs that it starts from or learns from."""
    started_from = None if config.init is None else Checkpoint.open(config.init)
    taught_by = Checkpoint.open(teacher.label) if teacher and teacher.run_id else None
    earlier = {each.path: each for each in (started_from, taught_by) if each is not None}
    stages = [stage.as_notes(run) for each in earlier.values() for stage in stages_of(each)]
    return {"init_run_id": started_from and started_from.run_id, "earlier_stages": stages}


def _judges(config: Config, game: Environment, opponents: dict[str, Player]) -> list[Player]:
    evaluation = config.evaluation
    if evaluation.every_steps is None:
        if evaluation.opponents or evaluation.games:
            raise ValueError("[evaluation] needs every_steps")
        return []
    if evaluation.opponents and len(set(game.teams)) < 2:
        raise ValueError(
            f"{type(game.unwrapped).__name__} has one team, so evaluation.opponents has no place"
        )
    names = dict.fromkeys(evaluation.opponents or config.league.opponents)
    return [opponents[name] if name in opponents else other_runs.find(name, game) for name in names]
