"""The rules of a tick, by mechanic."""
