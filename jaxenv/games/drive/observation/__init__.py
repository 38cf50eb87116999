"""What the agents see."""
