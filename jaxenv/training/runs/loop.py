"""The loop of a run: update, report and save, until it is finished or asked to stop."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxenv.training.algorithms.ppo import PPO
from jaxenv.training.config import Config
from jaxenv.training.runs.metrics import Totals
from jaxenv.training.runs.processes import in_any_process
from jaxenv.training.runs.repeatability import compiled
from jaxenv.training.runs.signals import StopRequest, deferring_signals
from jaxenv.training.runs.snapshots import Snapshot

_MUST_BE_FINITE = ("policy_loss", "value_loss", "entropy", "gradient_norm", "weight_norm")


def run_updates(
    ppo: PPO,
    config: Config,
    snapshot: Snapshot,
    clock: float,
    report: Callable[[Totals, Totals, dict[str, Any]], None],
    save: Callable[[Snapshot], None],
) -> Snapshot:
    """Train on from `snapshot`, and return the last one, which has been saved.

    Args:
        ppo: The trainer.
        config: The run's settings, of which this reads the limits and the intervals.
        snapshot: Where to begin.
        clock: The `time.monotonic()` at which this sitting began.
        report: Gets the totals before and after each update, and its metrics.
        save: Writes a checkpoint.
    """
    most_seconds = 60 * (config.run.max_minutes or math.inf)

    def is_over(totals: Totals) -> bool:
        return totals.update >= ppo.num_updates or totals.seconds >= most_seconds

    update = compiled(PPO.update, ppo, config.run.repeatable)
    first_update = snapshot.totals.update
    finished = is_over(snapshot.totals)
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
            totals = before.after(metrics, ppo.steps_per_update, now - clock)
            clock = now
            snapshot = snapshot._replace(state=state, totals=totals)
            report(before, totals, metrics)

            is_due = now - saved_at >= config.run.checkpoint_seconds
            finished, is_asked_to_stop, is_due = in_any_process(is_over(totals), stop.is_received, is_due)
            if finished or is_asked_to_stop or is_due:
                save(snapshot)
                saved_at = time.monotonic()
                if any(in_any_process(stop.is_received)):  # it may also have come during the save
                    raise KeyboardInterrupt(f"update {totals.update} is saved, and the run can be resumed")
    return snapshot


def _require_finite(metrics: dict[str, Any], before: Totals) -> None:
    for name in _MUST_BE_FINITE:
        if not np.isfinite(metrics[name]):
            kept = "The last good checkpoint is kept." if before.update else "Nothing was saved."
            raise FloatingPointError(
                f"Training stopped, because {name} is {metrics[name]} in update {before.update + 1}. "
                f"{kept} Look for a NaN in the observations and rewards, or lower ppo.learning_rate."
            )
