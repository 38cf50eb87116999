"""The rules, by mechanic. Start with `step`, which plays them in order."""
