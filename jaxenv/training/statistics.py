"""Win rates with their uncertainty, and ratings."""

import math
from typing import Any

import numpy as np

_Z = 1.959964  # 95% of a normal distribution
_MOST_ITERATIONS = 100


def wilson_interval(wins: int, games: int) -> tuple[float, float]:
    """The 95% interval of a win rate. Unlike the normal one, it stays honest near 0 and 1."""
    centre = (wins + _Z**2 / 2) / (games + _Z**2)
    spread = _Z * math.sqrt(wins * (games - wins) / games + _Z**2 / 4) / (games + _Z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def win_record(wins: int, draws: int, games: int) -> dict[str, Any]:
    wins, draws = int(wins), int(draws)
    counts = {"games": games, "wins": wins, "draws": draws, "losses": games - wins - draws}
    return {**counts, "win_rate": wins / games, "interval": wilson_interval(wins, games)}


def mean_interval(values: np.ndarray) -> tuple[float, float] | None:
    """The 95% interval of a mean, by the normal approximation. One value has none."""
    if len(values) < 2:
        return None
    mean, spread = float(values.mean()), _Z * float(values.std(ddof=1)) / math.sqrt(len(values))
    return mean - spread, mean + spread


def ratings(points: np.ndarray) -> np.ndarray:
    """Bradley-Terry ratings on the Elo scale, with a mean of 0.

    `points[i, j]` is what player `i` scored against `j`, a draw being half. Each pair also gets one made-up
    draw, or an unbeaten player's rating would be infinite.
    """
    points = points + 0.5 * (1 - np.eye(len(points)))
    games, strength = points + points.T, np.zeros(len(points))
    for _ in range(_MOST_ITERATIONS):  # Newton's method on the log-likelihood
        chance = 1 / (1 + np.exp(strength - strength[:, None]))
        curvature = games * chance * (1 - chance)
        step = np.linalg.pinv(np.diag(curvature.sum(axis=1)) - curvature, 1e-10) @ (
            points - games * chance
        ).sum(axis=1)
        strength += step / max(1.0, np.abs(step).max())
    return (strength - strength.mean()) * 400 / math.log(10)
