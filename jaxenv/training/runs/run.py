"""A training run: one sitting, from taking its folder to its last picture."""

import contextlib
import math
import os
import time
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from tqdm import tqdm

from jaxenv.core.sharding import devices_for
from jaxenv.kit import user_path
from jaxenv.training.algorithms.league import SELF
from jaxenv.training.algorithms.ppo import GAME, PPO
from jaxenv.training.config import Config
from jaxenv.training.networks.agent import Agent
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runs import resuming
from jaxenv.training.runs.assembly import assemble_trainer
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.config_file import load_config
from jaxenv.training.runs.config_paths import with_absolute_paths
from jaxenv.training.runs.contents import Contents
from jaxenv.training.runs.loading import make_game, make_training_game
from jaxenv.training.runs.loop import run_updates
from jaxenv.training.runs.metrics import WIN_RATE, MetricsLog, Row, Totals, as_row, recent_mean
from jaxenv.training.runs.processes import failing_together, from_first_process, is_first_process, say
from jaxenv.training.runs.repeatability import with_precision, with_settled_precision
from jaxenv.training.runs.reports import plot_curves, save_play
from jaxenv.training.runs.run_folder import (
    CURVES_FILE,
    GIF_FILE,
    Findings,
    inspect_folder,
    locked,
    prepare_folder,
)
from jaxenv.training.runs.run_opponents import find_opponents, resume_opponents
from jaxenv.training.runs.signals import take_back_sigterm
from jaxenv.training.runs.snapshots import Snapshot, first_snapshot, load_snapshot, save_snapshot
from jaxenv.training.runs.tensorboard_log import require_tensorboard


class EarlyStop(NamedTuple):
    """How far a run had got when it reached `run.max_minutes`."""

    totals: Totals
    total_steps: int
    max_minutes: float

    @property
    def minutes_to_go_on(self) -> int:
        """A limit that gives the run as long again."""
        return math.ceil(self.totals.seconds / 60 + self.max_minutes)

    def __str__(self) -> str:
        percent = 100 * self.totals.steps // self.total_steps
        return (
            f"Stopped early, after {self.totals.steps:,} of {self.total_steps:,} steps ({percent}%), because "
            f"run.max_minutes is {self.max_minutes:g} and the run's sittings have taken "
            f"{self.totals.seconds / 60:.3g} minutes in all."
        )


class _Plan(NamedTuple):
    """A run that has passed every check, and of which nothing has been compiled or written."""

    config: Config
    checkpoint: Checkpoint | None
    ppo: PPO
    lineup_labels: list[str]  # the name in the metrics of each lineup's opponent
    notes: dict[str, Any]  # for each of its checkpoints


def train(
    config: Config | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    on_metrics: Callable[[Row], object] | None = None,
    devices: Sequence[Any] | None = None,
    progress: bool = True,
    on_early_stop: Callable[[EarlyStop], object] | None = None,
) -> TrainedPolicy:
    """Train into the folder `out`, and return the policy. `on_metrics` gets each row of `metrics.csv`.

    `resume` goes on from the newest whole checkpoint, if there is one. Ctrl-C and SIGTERM finish the update,
    save, and raise KeyboardInterrupt. A loss that is not finite raises FloatingPointError. A run that reaches
    `run.max_minutes` says so on standard error, or tells `on_early_stop` if that is given.
    """
    started, run = time.monotonic(), user_path(out)
    config = with_absolute_paths(config) if isinstance(config, Config) else load_config(config)
    take_back_sigterm()
    devices = devices or devices_for(config.ppo.num_envs, all_hosts=True)
    with contextlib.ExitStack() as stack:
        findings = Findings()
        with failing_together():
            if is_first_process():
                stack.enter_context(locked(run))
                findings = inspect_folder(run, resume)
        findings = _as_the_first_process_found(run, findings)
        with failing_together():
            plan = _plan(run, config, findings, devices)
        snapshot = _starting_point(run, plan)

        log = None
        with failing_together():
            if is_first_process():
                prepare_folder(run, plan.config, findings)
                log = MetricsLog(run, snapshot.totals.update, plan.config.run.tensorboard)
                stack.callback(log.close)
        snapshot = _train_and_log(run, plan, snapshot, started, log, on_metrics, progress)
        policy = _final_policy(run, plan, snapshot)

    if snapshot.totals.update < plan.ppo.num_updates and config.run.max_minutes:
        total_steps = plan.ppo.num_updates * plan.ppo.steps_per_update
        (on_early_stop or _say_how_to_go_on)(EarlyStop(snapshot.totals, total_steps, config.run.max_minutes))
    return policy


def _say_how_to_go_on(stop: EarlyStop) -> None:
    say(f"{stop} To go on, pass resume=True and a config with run.max_minutes = {stop.minutes_to_go_on}.")


def _as_the_first_process_found(run: Path, findings: Findings) -> Findings:
    """The first process chooses the checkpoint, and the others must find that very one whole."""
    update = from_first_process(int(findings.checkpoint.path.name) if findings.checkpoint else -1)
    with failing_together():
        if update >= 0 and not is_first_process():
            checkpoint = Checkpoint.open_folder(run.resolve() / "checkpoints" / str(update))
            checkpoint.verify()
            findings = Findings(checkpoint)
    return findings


def _plan(run: Path, config: Config, findings: Findings, devices: Sequence[Any] | None) -> _Plan:
    checkpoint = findings.checkpoint
    config = with_settled_precision(config, checkpoint.stored_config if checkpoint else None, devices)
    if checkpoint:
        config = resuming.with_files_of_moved_run(config, run, checkpoint)
        resuming.require_same_settings(run, checkpoint.stored_config, config)
    elif findings.unsaved_config:
        unsaved = with_precision(findings.unsaved_config, config.network.precision)
        resuming.require_same_settings(run, unsaved, config)
    if config.run.tensorboard:
        require_tensorboard()

    game = make_training_game(config)
    contents = Contents.of(config, make_game(config) if config.levels.held_out else game)
    if checkpoint:
        resuming.require_same_contents(run, checkpoint, config, contents)
        opponents = resume_opponents(run, config, game, checkpoint)
    else:
        opponents = find_opponents(config, game)

    ppo = assemble_trainer(config, game, [opponent.policy for opponent in opponents], devices)
    labels = {name: opponent.label for name, opponent in zip(config.league.opponents, opponents, strict=True)}
    lineup_labels = [labels.get(name, name) for name in ppo.league.names] if ppo.league else []
    notes = {
        "run_id": checkpoint.run_id if checkpoint else uuid.uuid4().hex,
        "contents": contents.as_notes(),
        "opponents": [opponent.as_notes() for opponent in opponents],
    }
    return _Plan(config, checkpoint, ppo, lineup_labels, notes)


def _starting_point(run: Path, plan: _Plan) -> Snapshot:
    if plan.checkpoint is None:
        return first_snapshot(plan.ppo, plan.config)
    snapshot = load_snapshot(plan.checkpoint, plan.ppo)
    resuming.require_same_level_count(run, snapshot)
    return snapshot


def _train_and_log(
    run: Path,
    plan: _Plan,
    snapshot: Snapshot,
    started: float,
    log: MetricsLog | None,
    on_metrics: Callable[[Row], object] | None,
    progress: bool,
) -> Snapshot:
    """Only the first process has a `log`."""
    ppo = plan.ppo
    bar = tqdm(
        total=ppo.num_updates * ppo.steps_per_update,
        initial=snapshot.totals.steps,
        unit="step",
        unit_scale=True,
        mininterval=2,
        postfix="compiling",
        disable=not (progress and log),
    )

    def report(before: Totals, after: Totals, metrics: dict[str, Any]) -> None:
        row = as_row(before, after, metrics, plan.lineup_labels)
        with failing_together():
            if log:
                log.add(row)
                bar.set_postfix_str(_headline(log.rows), refresh=False)
                bar.update(ppo.steps_per_update)
            if on_metrics:
                on_metrics(row)

    def save(snapshot: Snapshot) -> None:
        with failing_together():
            if log:
                log.sync()  # so that no checkpoint is ever ahead of the metrics
        save_snapshot(snapshot, ppo, plan.config, run, plan.notes)
        with failing_together():
            if log:
                plot_curves(log.rows, run / CURVES_FILE)

    with bar:
        return run_updates(ppo, plan.config, snapshot, started, report, save)


def _final_policy(run: Path, plan: _Plan, snapshot: Snapshot) -> TrainedPolicy:
    """The policy of the last snapshot, of which this also saves a game."""
    ppo, config = plan.ppo, plan.config
    weights = jax.device_put(jax.device_get(snapshot.state.weights))
    policy = TrainedPolicy(Agent(ppo.batch.env.unwrapped, config.network), weights, config.skip)
    with failing_together():
        if is_first_process() and config.run.gif:
            save_play(ppo, policy, run / GIF_FILE)
    return policy


def _headline(rows: Sequence[Row]) -> str:
    def shown(name: str, form: str) -> str:
        mean = recent_mean(rows, name)
        return "-" if math.isnan(mean) else format(mean, form)

    parts = [f"return {shown('episode_return', '.3g')}"]
    if GAME + "score" in rows[-1]:
        parts.append(f"score {shown(GAME + 'score', '.3g')}")
    for name in (name for name in rows[-1] if name.startswith(WIN_RATE) and name != WIN_RATE + SELF):
        parts.append(f"{Path(name.removeprefix(WIN_RATE)).name} {shown(name, '.0%')}")
    return ", ".join(parts)
