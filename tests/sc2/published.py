"""Mean scores on the real game, from the sources in docs/sc2.md, and ours under the same conditions."""

import jaxenv
from jaxenv.training import evaluate

# The lowest and the highest mean that any source gives.
SCORES = {
    ("MoveToBeacon", "random"): (1, 1.2),
    ("MoveToBeacon", "scripted"): (24, 24),
    ("CollectMineralShards", "random"): (17, 18.5),
    ("CollectMineralShards", "scripted"): (94, 94),
    ("FindAndDefeatZerglings", "random"): (3, 5),
    ("DefeatRoaches", "random"): (-4, 2),
    ("DefeatRoaches", "scripted"): (97, 108),
    ("DefeatZerglingsAndBanelings", "random"): (18.1, 23),
    ("DefeatZerglingsAndBanelings", "scripted"): (36, 36),
    ("CollectMineralsAndGas", "random"): (12, 12),
    ("BuildMarines", "random"): (0, 1),
}


def accepted(name, bot):
    """The published range, widened by 15% or by 3 points, whichever is more."""
    low, high = SCORES[name, bot]
    return low - max(3, 0.15 * abs(low)), high + max(3, 0.15 * abs(high))


def play(name, bot, episodes, seed=0, **options):
    env = jaxenv.make("sc2", map=name, screen=64, minimap=64, screen_layers=(), **options)
    return evaluate(env, bot, games=episodes, seed=seed)
