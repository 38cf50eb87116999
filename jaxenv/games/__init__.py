"""The built-in games. Importing this loads none of them."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    factory: str
    gymnasium_id: str
    opponent: str  # plays the other seats under that id


BUILT_IN = {
    "drive": BuiltIn("jaxenv.games.drive:Drive", "jaxenv/Drive-v0", "driver"),
    "microrts": BuiltIn("jaxenv.games.microrts:MicroRTS", "jaxenv/MicroRTS-v0", "random_biased"),
    "nmmo": BuiltIn("jaxenv.games.nmmo:NMMO", "jaxenv/NMMO-v0", "mixture_team"),
    "pistonball": BuiltIn("jaxenv.games.pistonball:Pistonball", "jaxenv/Pistonball-v0", "heuristic"),
}
