"""A scripted player for every map. It plays through the same interface as an agent, one function a step."""

from jaxenv.games.sc2.bots.scripted import Scripted

__all__ = ["Scripted"]
