"""A training run: its folder, its loop, and how it stops and goes on."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from tqdm import tqdm

from jaxenv.core.files import atomic_write, user_path
from jaxenv.core.sharding import devices_for
from jaxenv.training.agent import Agent
from jaxenv.training.assembly import make_trainer
from jaxenv.training.checkpoints import Checkpoint, saved_checkpoints
from jaxenv.training.config import Config
from jaxenv.training.config_file import as_toml, flat_settings, load_config
from jaxenv.training.league import SELF
from jaxenv.training.loading import speed_options
from jaxenv.training.metrics import GAME, WIN_RATE, MetricsLog, Row, as_row, recent_mean, summary_writer
from jaxenv.training.policy import TrainedPolicy
from jaxenv.training.ppo import PPO
from jaxenv.training.repeatability import compiled, with_precision, with_settled_precision
from jaxenv.training.reports import plot_curves, save_play
from jaxenv.training.snapshots import Snapshot, first_snapshot, load_snapshot, save_snapshot

_MUST_BE_FINITE = ("policy_loss", "value_loss", "entropy", "gradient_norm", "weight_norm")


def train(
    config: Config | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    resume: bool = False,
    on_metrics: Callable[[Row], object] | None = None,
    devices: Sequence[Any] | None = None,
    progress: bool = True,
) -> TrainedPolicy:
    """Train into the folder `out`, and return the policy. `on_metrics` gets each row of `metrics.csv`.

    `resume` goes on from the latest checkpoint, if there is one. Ctrl-C and SIGTERM finish the update, save,
    and raise KeyboardInterrupt. A loss that is not finite raises FloatingPointError.
    """
    started, run = time.monotonic(), user_path(out)
    config = config if isinstance(config, Config) else load_config(config)
    devices = devices or devices_for(config.ppo.num_envs, all_hosts=True)
    stored, checkpoint = _run_to_resume(run, resume)
    config = with_settled_precision(config, stored, devices)
    if stored:
        _require_same_settings(run, stored, config)
    ppo = make_trainer(config, devices)
    if config.run.tensorboard:
        summary_writer()
    snapshot = load_snapshot(checkpoint, ppo) if checkpoint else first_snapshot(ppo, config)

    _agree()  # every process has looked at the folder before the first one writes to it
    log = _open_folder(run, config, snapshot, resume) if jax.process_index() == 0 else None
    bar = tqdm(
        total=ppo.num_updates * ppo.steps_per_update,
        initial=snapshot.totals.steps,
        unit="step",
        unit_scale=True,
        mininterval=2,
        postfix="compiling",
        disable=not (progress and log),
    )

    def report(row: Row) -> None:
        if log:
            log.add(row)
            bar.set_postfix_str(_headline(log.rows), refresh=False)
            bar.update(ppo.steps_per_update)
        if on_metrics:
            on_metrics(row)

    def save(snapshot: Snapshot) -> None:
        save_snapshot(snapshot, ppo, config, run)
        if log:
            plot_curves(log.rows, run / "curves.png")

    with bar, contextlib.closing(log) if log else contextlib.nullcontext():
        snapshot = _loop(ppo, config, snapshot, started, report, save)
    weights = jax.device_put(jax.device_get(snapshot.state.weights))
    policy = TrainedPolicy(Agent(ppo.batch.env.unwrapped, config.network), weights, config.skip)
    if log and config.run.gif:
        save_play(ppo, policy, run / "policy.gif")
    return policy


def _run_to_resume(run: Path, resume: bool) -> tuple[Config | None, Checkpoint | None]:
    """The config and the latest checkpoint that the folder holds."""
    if run.exists() and not run.is_dir():
        raise ValueError(f"{run} is a file, and a run needs a folder")
    if not run.exists() or not any(run.iterdir()):
        return None, None
    if not (run / "config.toml").exists() and not saved_checkpoints(run):
        raise ValueError(f"{run} is not empty, and holds no run; choose another folder")
    if not resume:
        raise ValueError(f"{run} already holds a run; resume it, or choose another folder")
    checkpoint = Checkpoint.open(run) if saved_checkpoints(run) else None
    return checkpoint.config if checkpoint else load_config(run / "config.toml"), checkpoint


def _require_same_settings(run: Path, stored: Config, config: Config) -> None:
    if stored.network.precision == "auto":  # which may have been either
        stored = with_precision(stored, config.network.precision)
    old, new = flat_settings(stored), flat_settings(config)
    may_change = {"ppo.total_steps", *(f"game.{name}" for name in speed_options(config))}
    changes = [
        f"{key} was {old.get(key)!r} and is now {new.get(key)!r}"
        for key in old | new
        if old.get(key) != new.get(key) and key not in may_change and not key.startswith("run.")
    ]
    if changes:
        raise ValueError(f"{run} cannot be resumed with another config: {'; '.join(changes)}")


def _open_folder(run: Path, config: Config, snapshot: Snapshot, resume: bool) -> MetricsLog:
    text = as_toml(config).encode()
    run.mkdir(parents=True, exist_ok=True)
    if not resume:
        (run / "config.toml").touch(exist_ok=False)  # of two runs started together, one fails here
    with atomic_write(run / "config.toml") as file:
        file.write(text)
    return MetricsLog(run, snapshot.totals.update, config.run.tensorboard)


def _loop(
    ppo: PPO,
    config: Config,
    snapshot: Snapshot,
    clock: float,
    report: Callable[[Row], None],
    save: Callable[[Snapshot], None],
) -> Snapshot:
    limit, saved_at = 60 * (config.run.max_minutes or math.inf), -math.inf
    update = compiled(PPO.update, ppo, config.run.repeatable)
    opponents = ppo.league.names if ppo.league else ()
    finished = snapshot.totals.update >= ppo.num_updates or snapshot.totals.seconds >= limit
    with contextlib.ExitStack() as stack:
        signals = None
        while not finished:
            if snapshot.totals.update % config.levels.refresh_every == 0:
                snapshot = snapshot.refreshed()
            state, metrics = update(snapshot.state, snapshot.params)
            metrics, before, now = jax.device_get(metrics), snapshot.totals, time.monotonic()
            for name in (name for name in _MUST_BE_FINITE if not np.isfinite(metrics[name])):
                kept = "The last good checkpoint is kept." if before.update else "Nothing was saved."
                raise FloatingPointError(
                    f"Training stopped, because {name} is {metrics[name]} in update {before.update + 1}. "
                    f"{kept} Look for a NaN in the observations and rewards, or lower ppo.learning_rate."
                )
            if signals is None:  # until now there was nothing to save, and compiling is slow to wait for
                signals = stack.enter_context(_deferred_signals())
            totals, clock = before.after(metrics, ppo.steps_per_update, now - clock), now
            snapshot = snapshot._replace(state=state, totals=totals)
            report(as_row(before, totals, metrics, opponents))
            finished, interrupted, due = _agree(
                totals.update >= ppo.num_updates or totals.seconds >= limit,
                bool(signals),
                now - saved_at >= config.run.checkpoint_seconds,
            )
            if finished or interrupted or due:
                save(snapshot)
                saved_at = time.monotonic()
            if interrupted:
                raise KeyboardInterrupt(f"update {totals.update} is saved, and the run can be resumed")
    return snapshot


def _agree(*flags: bool) -> list[bool]:
    """Each flag, if any process has it. It returns only when all have called it."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array([*flags, True])).any(axis=0).tolist()[:-1]


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """The signals that have asked to stop. A second one stops at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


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
