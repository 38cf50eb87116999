"""What a run writes as it goes: its metrics, its checkpoints and its evaluations."""

import contextlib
import statistics
from pathlib import Path
from typing import Any

from jaxenv.training.evaluation.judging import evaluate_run
from jaxenv.training.runner.plan import Plan
from jaxenv.training.runner.reports import plot_curves
from jaxenv.training.runs.checkpoints import BEST_FOLDER, Checkpoint, save_checkpoint, saved_checkpoints
from jaxenv.training.runs.evaluation_log import (
    EvaluationRow,
    add_evaluations,
    drop_evaluations_after,
    read_evaluations,
)
from jaxenv.training.runs.loggers import Loggers, open_loggers
from jaxenv.training.runs.metrics import MetricsLog, Row, Totals
from jaxenv.training.runs.other_runs import Player
from jaxenv.training.runs.processes import failing_together, in_any_process, is_first_process
from jaxenv.training.runs.run_folder import CURVES_FILE
from jaxenv.training.runs.seeds import is_seed_folder
from jaxenv.training.runs.snapshots import Snapshot, checkpoint_items

# The games that choose the best checkpoint flatter it, so they are not those of `jaxenv eval`'s usual seeds.
EVALUATION_SEED = 2**32 - 1


class Records:
    """The files of one sitting. Every process calls its methods, and the first one writes."""

    def __init__(self, run: Path, plan: Plan) -> None:
        self._run = run
        self._plan = plan
        self._metrics: MetricsLog | None = None
        self._loggers = Loggers([])

    def open(self, stack: contextlib.ExitStack, totals: Totals) -> None:
        """In the first process, cut the tables back to where the sitting begins, and start the loggers."""
        config, run = self._plan.config, self._run
        self._metrics = MetricsLog(run, totals.update)
        drop_evaluations_after(run, totals.steps)
        loggers = open_loggers(
            run,
            tensorboard=config.run.tensorboard,
            wandb_project=config.run.wandb,
            config=config.model_dump(mode="json"),
            group=run.resolve().parent.name if is_seed_folder(run) else None,
            resumed_at_steps=totals.steps,
        )
        self._loggers = stack.enter_context(loggers)

    @property
    def rows(self) -> list[Row]:
        """Those of `metrics.csv`, or none in a process that does not write it."""
        return self._metrics.rows if self._metrics else []

    def add(self, row: Row) -> None:
        """Add one update's metrics."""
        if self._metrics:
            self._metrics.add(row)
            self._loggers.log(int(row["steps"]), row)

    def is_fixed_step(self, totals: Totals) -> bool:
        """Whether the config asks for a checkpoint after this very update."""
        return self._has_reached(self._plan.config.run.checkpoint_steps, totals) or self._is_judged(totals)

    def save(self, snapshot: Snapshot) -> None:
        """Write a checkpoint, and draw the curves."""
        config = self._plan.config
        with failing_together():
            if self._metrics:
                self._metrics.sync()  # so that no checkpoint is ever ahead of the metrics
        for_good = self._has_reached(config.run.checkpoint_steps, snapshot.totals)
        self._save_into(self._run, snapshot, {}, for_good=for_good)
        with failing_together():
            if self._metrics:
                plot_curves(self._metrics.rows, self._run / CURVES_FILE)

    def evaluate_if_due(self, snapshot: Snapshot) -> None:
        """Judge a snapshot that has been saved, unless that has been done, and keep it if it is the best."""
        totals = snapshot.totals
        if not self._is_judged(totals):
            return
        rows: list[EvaluationRow] = []
        is_best = False
        with failing_together():
            if is_first_process() and all(row.steps != totals.steps for row in read_evaluations(self._run)):
                rows = [self._evaluation(totals, judge) for judge in self._plan.judges or [None]]  # type: ignore[list-item]
                is_best = self._beats_best(totals, _score(rows))
        if in_any_process(is_best)[0]:
            self._save_into(
                self._run / BEST_FOLDER, snapshot, {"score": _score(rows)} if rows else {}, keep=1
            )
        with failing_together():
            if rows:  # last, so that a sitting which is killed before this judges the snapshot again
                add_evaluations(self._run, rows)
            for row in rows:
                self._loggers.log(row.steps, row.as_metrics())

    def _has_reached(self, every_steps: int | None, totals: Totals) -> bool:
        """Whether the last update reached or passed a multiple."""
        before = totals.steps - self._plan.trainer.steps_per_update
        return every_steps is not None and before >= 0 and before // every_steps < totals.steps // every_steps

    def _is_judged(self, totals: Totals) -> bool:
        every_steps = self._plan.config.evaluation.every_steps
        is_last = totals.update >= self._plan.trainer.num_updates
        return every_steps is not None and (is_last or self._has_reached(every_steps, totals))

    def _save_into(
        self, folder: Path, snapshot: Snapshot, more_notes: dict[str, Any], **keeping: Any
    ) -> None:
        plan, totals = self._plan, snapshot.totals
        items = checkpoint_items(snapshot, plan.trainer)
        with failing_together():
            if is_first_process():
                notes = plan.notes | {"totals": totals._asdict()} | more_notes
                save_checkpoint(folder, totals.update, plan.config, notes, items, **keeping)

    def _evaluation(self, totals: Totals, judge: Player | None) -> EvaluationRow:
        checkpoint = self._run / "checkpoints" / str(totals.update)
        # A bot is found again by its name, because it may depend on the levels that are played.
        opponent = judge and (judge.label if judge.run_id is None else judge.policy)
        summary = evaluate_run(
            checkpoint, opponent, self._plan.config.evaluation.games, EVALUATION_SEED
        ).summary()
        counts = {"win_rate": "wins", "draw_rate": "draws", "loss_rate": "losses"}
        return EvaluationRow(
            steps=totals.steps,
            opponent=judge.label if judge else "",
            **{name: summary[name] for name in ("games", "distinct_games", "levels", "mean_return")},
            **{rate: summary[count] / summary["games"] for rate, count in counts.items() if count in summary},
        )

    def _beats_best(self, totals: Totals, score: float) -> bool:
        """Of two that are equal, the later is the better."""
        kept = saved_checkpoints(self._run / BEST_FOLDER)
        if not kept:
            return True
        return kept[-1].name != str(totals.update) and score >= Checkpoint.open(kept[-1]).notes["score"]


def _score(rows: list[EvaluationRow]) -> float:
    """The mean over the opponents of the win rate, or of the return in a game without winners."""
    return statistics.fmean(row.mean_return if row.win_rate is None else row.win_rate for row in rows)
