"""One game as planes of packed words, the geometry of those planes, and the numbers in `params`."""
