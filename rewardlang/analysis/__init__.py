"""What can be known of a reward without an environment."""
