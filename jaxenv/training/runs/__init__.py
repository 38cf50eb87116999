"""A run: its config file, its folder, its checkpoints and its logs."""
