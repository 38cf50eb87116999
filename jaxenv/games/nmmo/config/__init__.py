"""The game's vocabulary, constants and options."""
