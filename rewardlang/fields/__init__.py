"""Grids, regions, distances that go round walls, and reward fields."""
