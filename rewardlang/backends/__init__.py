"""Expression graph to executable code."""
