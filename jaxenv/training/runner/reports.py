"""Pictures of a run: its learning curves, and its policy at play."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path

from jaxenv import viewer
from jaxenv.kit import atomic_write
from jaxenv.training.algorithms.episode_counts import GAME
from jaxenv.training.algorithms.league import League
from jaxenv.training.networks.policy import TrainedPolicy
from jaxenv.training.runs.metrics import WIN_RATE, Row, recent_mean

_GIF_FRAMES = 200


def plot_curves(rows: Sequence[Row], path: str | os.PathLike[str]) -> None:
    """Save a PNG. Figures of episodes are smoothed over the last 200 of them."""
    from matplotlib.figure import Figure  # which takes a second

    of_episodes = {
        "win rate": [name for name in rows[0] if name.startswith(WIN_RATE)],
        "of the players": [name for name in rows[0] if name.startswith(GAME) and name.endswith("_rate")],
        "episode return": ["episode_return"],
        "episode length": ["episode_length"],
    }
    others = ("teacher_loss", "entropy", "explained_variance", "approximate_kl", "loss", "steps_per_second")
    panels = {title: names for title, names in of_episodes.items() if names}
    panels |= {name.replace("_", " "): [name] for name in others if name in rows[0]}
    shown = range(0, len(rows), -(-len(rows) // 1000))
    figure = Figure(figsize=(12, 6), layout="constrained")
    for axes, (title, names) in zip(figure.subplots(2, 3, sharex=True).flat, panels.items(), strict=False):
        for name in names:
            values = [
                recent_mean(rows[max(0, end - 100) : end + 1], name)
                if title in of_episodes
                else rows[end][name]
                for end in shown
            ]
            label = Path(name.removeprefix(WIN_RATE)).name.replace("$", r"\$")
            axes.plot([rows[index]["steps"] for index in shown], values, label=f" {label}")
        axes.set_title(title)
        axes.grid(alpha=0.3)
        if title in ("win rate", "of the players"):
            axes.set_ylim(-0.02, 1.02)
            axes.legend()
    figure.supxlabel("steps")
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=80)


def save_play(policy: TrainedPolicy, league: League | None, path: Path) -> None:
    """One episode as a GIF, against the first opponent or else itself. A game without pictures gets none."""
    game = policy.env
    opponent = league.env.policies[0] if league and league.config.opponents else policy
    with contextlib.suppress(NotImplementedError):
        replay = viewer.record(game, [policy] + [opponent] * (len(set(game.teams)) - 1))
        viewer.save_gif((frame for _, frame in viewer.frames(replay, _GIF_FRAMES)), path)
