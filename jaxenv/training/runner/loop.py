"""The loop of a run: update, report and save, until it is finished or asked to stop."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxenv.training.algorithms.base import BaseTrainer
from jaxenv.training.algorithms.episode_counts import GAME
from jaxenv.training.runner.plan import Plan
from jaxenv.training.runner.records import Records
from jaxenv.training.runner.signals import StopRequest, deferring_signals
from jaxenv.training.runs.metrics import Row, Totals, as_row
from jaxenv.training.runs.processes import failing_together, in_any_process
from jaxenv.training.runs.repeatability import compiled
from jaxenv.training.runs.snapshots import Snapshot

_MUST_BE_FINITE = ("loss", "entropy", "gradient_norm", "weight_norm")  # how such metrics' names end


def run_updates(
    plan: Plan, records: Records, snapshot: Snapshot, started: float, on_row: Callable[[Row], None]
) -> Snapshot:
    """Train on from `snapshot`, and return the last one, which has been saved.

    Args:
        plan: The trainer, and the run's limits and intervals.
        records: It gets the metrics and the snapshots.
        snapshot: Where to begin.
        started: The `time.monotonic()` at which this sitting began.
        on_row: It gets each row of metrics, once that has been written.
    """
    trainer, config = plan.trainer, plan.config
    clock = started
    most_seconds = 60 * (config.run.max_minutes or math.inf)

    def is_over(totals: Totals) -> bool:
        return totals.update >= trainer.num_updates or totals.seconds >= most_seconds

    def judged(snapshot: Snapshot) -> Snapshot:
        """An evaluation counts towards the run's time, and not towards the speed of the next update."""
        nonlocal clock
        began = time.monotonic()
        records.evaluate_if_due(snapshot)
        seconds = time.monotonic() - began
        clock += seconds
        return snapshot._replace(totals=snapshot.totals._replace(seconds=snapshot.totals.seconds + seconds))

    update = compiled(BaseTrainer.update, trainer, config.run.repeatable)
    first_update = snapshot.totals.update
    finished = is_over(snapshot.totals)
    snapshot = judged(snapshot)  # the last sitting may have ended between a checkpoint and its evaluation
    saved_at = -math.inf
    stop = StopRequest()
    with contextlib.ExitStack() as stack:
        while not finished:
            before = snapshot.totals
            if before.update % config.levels.refresh_every == 0:
                snapshot = snapshot.refreshed()
            state, metrics = update(snapshot.state, snapshot.params)
            metrics = jax.device_get(metrics)
            _require_finite(metrics, before)
            if before.update == first_update:  # until now there was nothing to save, and compiling is slow
                stack.enter_context(deferring_signals(stop))

            now = time.monotonic()
            totals = before.after(metrics, trainer.steps_per_update, now - clock)
            clock = now
            snapshot = snapshot._replace(state=state, totals=totals)
            with failing_together():
                row = as_row(before, totals, metrics, plan.lineup_labels)
                records.add(row)
                on_row(row)

            is_due = now - saved_at >= config.run.checkpoint_seconds or records.is_fixed_step(totals)
            finished, is_asked_to_stop, is_due = in_any_process(is_over(totals), stop.is_received, is_due)
            if finished or is_asked_to_stop or is_due:
                records.save(snapshot)
                saved_at = time.monotonic()
                if any(in_any_process(stop.is_received)):  # it may also have come during the save
                    raise KeyboardInterrupt(f"update {totals.update} is saved, and the run can be resumed")
                snapshot = judged(snapshot)
    return snapshot


def _require_finite(metrics: dict[str, Any], before: Totals) -> None:
    names = [name for ending in _MUST_BE_FINITE for name in metrics if name.endswith(ending)]
    for name in names:
        if not name.startswith(GAME) and not np.isfinite(metrics[name]):
            kept = "The last good checkpoint is kept." if before.update else "Nothing was saved."
            raise FloatingPointError(
                f"Training stopped, because {name} is {metrics[name]} in update {before.update + 1}. "
                f"{kept} Look for a NaN in the observations and rewards, or lower ppo.learning_rate."
            )
