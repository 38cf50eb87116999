"""Compares the results of games between bots with a table of the original's."""

import numpy as np

from jaxenv.training import play_matches
from tests.helpers import KEY

BOTS = {
    "PassiveAI": "passive",
    "RandomAI": "random",
    "RandomBiasedAI": "random_biased",
    "RandomBiasedSingleUnitAI": "random_biased_single_unit",
    **{f"{army}Rush": f"{army.lower()}_rush" for army in ("Worker", "Light", "Heavy", "Ranged")},
}


def assert_results_agree(game, rows, bots, games=12):
    """Deterministic pairs exactly. For the others, each figure and their total within sampling error."""
    names = list(bots)
    pairs = [(names.index(row["p0"]), names.index(row["p1"])) for row in rows]
    results = play_matches(game, list(bots.values()), pairs, games, KEY)
    scores = []
    for row, outcome, length in zip(rows, results.outcome, results.length, strict=True):
        if row["deterministic"] == "1":
            assert set(outcome) == {{"p0": 1, "p1": -1, "draw": 0}[row["winner"]]}, row
            assert set(length) == {int(row["ticks_min"])}, row
            continue
        theirs = np.repeat([1, -1, 0], [int(row[name]) for name in ("p0_wins", "p1_wins", "draws")])
        for ours, mean, deviation in (
            (outcome, theirs.mean(), theirs.std()),
            (length, row["ticks_mean"], row["ticks_sd"]),
        ):
            variance = (games * ours.var() + len(theirs) * float(deviation) ** 2) / (games + len(theirs) - 2)
            difference = ours.mean() - float(mean)
            if difference or variance:
                scores.append(difference / np.sqrt(variance * (1 / games + 1 / len(theirs))))
                assert abs(scores[-1]) < 4, (row, ours)
    assert np.mean(np.square(scores)) < 1.6, "the standard scores are too wide to be sampling error"
