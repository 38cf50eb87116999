"""PPO: its rollouts, its loss, its league and its choice of levels."""
