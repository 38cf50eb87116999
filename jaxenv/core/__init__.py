"""What every game shares: the environment contract, batching and levels. Nothing here names a game."""
