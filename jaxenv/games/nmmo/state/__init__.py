"""The state of one episode, and places on its map."""

from jaxenv.games.nmmo.state.world import Entities, Items, NMMOState, Traits

__all__ = ["Entities", "Items", "NMMOState", "Traits"]
