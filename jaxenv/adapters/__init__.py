"""Outside interfaces, each for any game. Importing this package imports none of their libraries."""
