"""What can be done with a reward because it is data."""
