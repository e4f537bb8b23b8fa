"""Tests a spec's properties, and the laws that every spec must obey, on generated cases."""
