"""A spec as a table and as equations."""
