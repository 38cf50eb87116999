"""The bots, under MicroRTS-Py's names. Pass them uncalled, as in `ai2s=[microrts_ai.workerRushAI]`."""

from collections.abc import Callable
from typing import NoReturn

from jaxenv.kit import unknown


def _bot(name: str, ours: str) -> Callable[..., str]:
    """The original's function `name`. It ignores the unit table, and gives our name for the bot."""

    def bot(utt: object = None) -> str:
        return ours

    bot.__name__ = name
    bot.__qualname__ = name
    return bot


def _lacking(name: str, nearest: str = "tactician") -> Callable[..., str]:
    """Fails on use and not on import, because scripts list bots that a given run never plays."""

    def bot(utt: object = None) -> str:
        raise ValueError(
            f"jaxenv has no {name}. The nearest is microrts_ai.{nearest}, which is a different bot."
        )

    bot.__name__ = name
    bot.__qualname__ = name
    return bot


passiveAI = _bot("passiveAI", "passive")
randomAI = _bot("randomAI", "random_biased_single_unit")  # as in the original, not its class RandomAI
randomBiasedAI = _bot("randomBiasedAI", "random_biased")
workerRushAI = _bot("workerRushAI", "worker_rush")
lightRushAI = _bot("lightRushAI", "light_rush")
POWorkerRush = _bot("POWorkerRush", "po_worker_rush")
POLightRush = _bot("POLightRush", "po_light_rush")
POHeavyRush = _bot("POHeavyRush", "po_heavy_rush")
PORangedRush = _bot("PORangedRush", "po_ranged_rush")
coacAI = _bot("coacAI", "coac")
mayari = _bot("mayari", "mayari")
tactician = _bot("tactician", "tactician")

ALL_AIS = [
    randomBiasedAI,
    randomAI,
    passiveAI,
    workerRushAI,
    lightRushAI,
    POWorkerRush,
    POLightRush,
    POHeavyRush,
    PORangedRush,
    coacAI,
    mayari,
    tactician,
]
"""The bots that can be played. The names below raise when they are used."""


naiveMCTSAI = _lacking("naiveMCTSAI")
mixedBot = _lacking("mixedBot")
rojo = _lacking("rojo")
izanagi = _lacking("izanagi")
tiamat = _lacking("tiamat")
droplet = _lacking("droplet")
guidedRojoA3N = _lacking("guidedRojoA3N")


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(unknown("bot", name, [bot.__name__ for bot in ALL_AIS]))
