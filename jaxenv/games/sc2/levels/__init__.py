"""Where episodes start: the mini-games, and scenarios from code or from files."""
