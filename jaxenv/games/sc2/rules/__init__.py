"""A step, by mechanic: `interface` turns an action into orders, and `game_loop` plays them out."""
