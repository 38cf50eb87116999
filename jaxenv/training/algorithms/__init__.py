"""The trainers: PPO, cloning, and what runs one that a user wrote."""
