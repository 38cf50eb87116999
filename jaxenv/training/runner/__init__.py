"""`train`: planning a run, its loop, and what it writes and judges on the way."""
