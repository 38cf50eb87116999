"""Whether two samples of games differ by more than chance."""

import math

import numpy as np

MOST_STANDARD_ERRORS = 2.58  # passed by chance once in a hundred times


def standard_errors_apart(first, second):
    spread = math.sqrt(np.hstack([first, second]).var() * (1 / len(first) + 1 / len(second)))
    return abs(first.mean() - second.mean()) / spread if spread else 0.0
