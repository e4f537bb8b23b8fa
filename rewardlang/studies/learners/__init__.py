"""What a study needs of Stable-Baselines3."""
