"""The rules of a step, by mechanic."""
