"""Results in forms that other tools read."""
