"""Each built-in game's class by name, and its ids in Gymnasium."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    factory: str
    gymnasium_id: str
    bot: str  # plays the other seats under that id, and all of them in `jaxenv watch`
    maps_with_ids: tuple[str, ...] = ()  # each is also "jaxenv/MAP-v0"


_MINI_GAMES = (
    "MoveToBeacon",
    "CollectMineralShards",
    "FindAndDefeatZerglings",
    "DefeatRoaches",
    "DefeatZerglingsAndBanelings",
    "CollectMineralsAndGas",
    "BuildMarines",
)

BUILT_IN = {
    "drive": BuiltIn("jaxenv.games.drive:Drive", "jaxenv/Drive-v0", "scripted"),
    "microrts": BuiltIn("jaxenv.games.microrts:MicroRTS", "jaxenv/MicroRTS-v0", "random_biased"),
    "nmmo": BuiltIn("jaxenv.games.nmmo:NMMO", "jaxenv/NMMO-v0", "mixture_team"),
    "pistonball": BuiltIn("jaxenv.games.pistonball:Pistonball", "jaxenv/Pistonball-v0", "scripted"),
    "sc2": BuiltIn("jaxenv.games.sc2:SC2", "jaxenv/SC2-v0", "scripted", _MINI_GAMES),
}
