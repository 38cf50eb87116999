"""The bots' names."""

from jaxenv.games.microrts.bots.competition.base import CompetitionBot
from jaxenv.games.microrts.bots.competition.coac.bot import CoacAI
from jaxenv.games.microrts.bots.competition.mayari.bot import Mayari
from jaxenv.games.microrts.bots.random_bots import RandomBot
from jaxenv.games.microrts.bots.rush import Rush
from jaxenv.games.microrts.bots.scene import Bot, Passive
from jaxenv.games.microrts.bots.tactician import Tactician
from jaxenv.games.microrts.config.options import Impl
from jaxenv.games.microrts.config.units import UnitType

COMPETITION_BOTS: dict[str, type[CompetitionBot]] = {"coac": CoacAI, "mayari": Mayari}


def bots_for(shape: tuple[int, int], impl: Impl = "jax") -> dict[str, Bot]:
    """Every bot by name, for a board of this padded shape."""
    armies = (UnitType.WORKER, UnitType.LIGHT, UnitType.HEAVY, UnitType.RANGED)
    return {
        "passive": Passive(),
        "random": RandomBot(),
        "random_biased": RandomBot(biased=True),
        "random_biased_single_unit": RandomBot(biased=True, single_unit=True),
        **{f"{army.name.lower()}_rush": Rush(shape, army, impl=impl) for army in armies},
        **{f"po_{army.name.lower()}_rush": Rush(shape, army, scouts=True, impl=impl) for army in armies},
        "tactician": Tactician(),
        **{name: bot(shape, impl) for name, bot in COMPETITION_BOTS.items()},
    }
