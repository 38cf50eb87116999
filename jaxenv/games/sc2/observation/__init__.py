"""What the player sees: feature layers and tables."""
