"""Win rates with their uncertainty, and ratings."""

import math
from typing import Any

import numpy as np

_Z = 1.959964  # 95% of a normal distribution
_MOST_ITERATIONS = 100


def wilson_interval(wins: float, games: int) -> tuple[float, float]:
    """The 95% interval of a win rate. Unlike the normal one, it stays honest near 0 and 1."""
    centre = (wins + _Z**2 / 2) / (games + _Z**2)
    spread = _Z * math.sqrt(wins * (games - wins) / games + _Z**2 / 4) / (games + _Z**2)
    return max(0.0, centre - spread), min(1.0, centre + spread)


def count_distinct(checksums: np.ndarray) -> int:
    """How many games differ from one another, given each one's checksum."""
    return len(np.unique(checksums))


def win_record(outcomes: np.ndarray, checksums: np.ndarray) -> dict[str, Any]:
    """The counts and the win rate of some games, each with an outcome of +1, 0 or -1 and a checksum.

    Every game counts in the rate, because one that comes up more often is more likely. Only distinct games
    count as the interval's sample, because a copy may add no evidence.
    """
    wins, distinct_games = int((outcomes > 0).sum()), count_distinct(checksums)
    win_rate = wins / outcomes.size
    return {
        "games": outcomes.size,
        "distinct_games": distinct_games,
        "wins": wins,
        "draws": int((outcomes == 0).sum()),
        "losses": int((outcomes < 0).sum()),
        "win_rate": win_rate,
        "interval": wilson_interval(win_rate * distinct_games, distinct_games),
    }


def mean_interval(values: np.ndarray, distinct_games: int) -> tuple[float, float] | None:
    """The 95% interval of the games' mean, by the normal approximation. One distinct game has none."""
    if distinct_games < 2:
        return None
    mean = float(values.mean())
    spread = _Z * float(values.std()) / math.sqrt(distinct_games - 1)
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
