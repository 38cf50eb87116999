"""What players see, as the original's `tables` or in `compact` form, and their action `masks`."""
