"""The scripted players: `senses` is what one knows, and `decisions` what it does about it."""

from jaxenv.games.nmmo.bots.policy import ROSTERS, Scripted

__all__ = ["ROSTERS", "Scripted"]
