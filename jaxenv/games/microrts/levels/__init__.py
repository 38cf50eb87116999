"""Where episodes start: built-in maps, XML files, random maps, and pools of them."""
