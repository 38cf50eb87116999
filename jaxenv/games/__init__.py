"""The built-in games. Importing this loads none of them."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    factory: str
    gymnasium_id: str


BUILT_IN = {"microrts": BuiltIn("jaxenv.games.microrts:MicroRTS", "jaxenv/MicroRTS-v0")}
