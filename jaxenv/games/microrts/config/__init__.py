"""The game's vocabulary and constants: unit tables, limits on maps, and the choices of each option."""
