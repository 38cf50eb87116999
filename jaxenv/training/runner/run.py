"""A training run: one sitting, from taking its folder to its last picture."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
from tqdm import tqdm

from jaxenv.core.sharding import devices_for
from jaxenv.kit import user_path
from jaxenv.training.algorithms.episode_counts import GAME
from jaxenv.training.algorithms.league import SELF
from jaxenv.training.config import Config
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runner.loop import run_updates
from jaxenv.training.runner.plan import Plan, plan_run
from jaxenv.training.runner.records import Records
from jaxenv.training.runner.reports import save_play
from jaxenv.training.runner.signals import take_back_sigterm
from jaxenv.training.runs import resuming
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.config_file import load_config
from jaxenv.training.runs.config_paths import with_absolute_paths
from jaxenv.training.runs.metrics import WIN_RATE, Row, Totals, recent_mean
from jaxenv.training.runs.processes import failing_together, from_first_process, is_first_process, say
from jaxenv.training.runs.run_folder import GIF_FILE, Findings, inspect_folder, locked, prepare_folder
from jaxenv.training.runs.snapshots import Snapshot, first_snapshot, load_snapshot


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
    """Train into a folder, and return the policy.

    Ctrl-C and SIGTERM finish the update, save, and raise KeyboardInterrupt. A loss that is not finite raises
    FloatingPointError.

    Args:
        config: A Config, a TOML file, or the name of a built-in one.
        out: The run's folder, which must be new or empty unless the run is resumed.
        resume: Whether to go on from the folder's newest whole checkpoint, if it has one.
        on_metrics: It gets each row of `metrics.csv`.
        devices: By default, as many as share the slots evenly.
        progress: Whether to show a progress bar.
        on_early_stop: It is told if the run reaches `run.max_minutes`. By default standard error is.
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
            plan = plan_run(run, config, findings, devices)
        snapshot = _starting_point(run, plan)

        records = Records(run, plan)
        with failing_together():
            if is_first_process():
                prepare_folder(run, plan.config, findings)
                records.open(stack, snapshot.totals)
        total_steps = plan.trainer.num_updates * plan.trainer.steps_per_update
        with _progress_bar(total_steps, snapshot.totals.steps, progress and is_first_process()) as bar:

            def on_row(row: Row) -> None:
                if records.rows:
                    bar.set_postfix_str(_headline(records.rows), refresh=False)
                    bar.update(plan.trainer.steps_per_update)
                if on_metrics:
                    on_metrics(row)

            snapshot = run_updates(plan, records, snapshot, started, on_row)
        policy = _final_policy(run, plan, snapshot)

    if snapshot.totals.steps < total_steps and config.run.max_minutes:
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


def _starting_point(run: Path, plan: Plan) -> Snapshot:
    if plan.checkpoint is None:
        return first_snapshot(plan.trainer, plan.config)
    snapshot = load_snapshot(plan.checkpoint, plan.trainer)
    resuming.require_same_level_count(run, snapshot)
    return snapshot


def _progress_bar(total_steps: int, steps: int, shown: bool) -> Any:
    look: dict[str, Any] = {"unit": "step", "unit_scale": True, "mininterval": 2, "postfix": "compiling"}
    return tqdm(total=total_steps, initial=steps, disable=not shown, **look)


def _final_policy(run: Path, plan: Plan, snapshot: Snapshot) -> TrainedPolicy:
    """The policy of the last snapshot, of which this also saves a game."""
    policy = plan.trainer.policy(snapshot.state)
    policy = dataclasses.replace(
        policy, weights=jax.device_put(jax.device_get(policy.weights))
    )  # on one device
    with failing_together():
        if is_first_process() and plan.config.run.gif:
            save_play(policy, plan.trainer.league, run / GIF_FILE)
    return policy


def _headline(rows: Sequence[Row]) -> str:
    def shown(name: str, form: str) -> str:
        mean = recent_mean(rows, name)
        return "-" if math.isnan(mean) else format(mean, form)

    parts = [f"return {shown('episode_return', '.3g')}"]
    if "teacher_loss" in rows[-1]:
        parts.append(f"teacher loss {rows[-1]['teacher_loss']:.3g}")
    if GAME + "score" in rows[-1]:
        parts.append(f"score {shown(GAME + 'score', '.3g')}")
    for name in (name for name in rows[-1] if name.startswith(WIN_RATE) and name != WIN_RATE + SELF):
        parts.append(f"{Path(name.removeprefix(WIN_RATE)).name} {shown(name, '.0%')}")
    return ", ".join(parts)
