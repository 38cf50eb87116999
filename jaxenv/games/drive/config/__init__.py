"""The game's vocabulary, its constants, and the columns of its observations."""
