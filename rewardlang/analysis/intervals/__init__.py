"""Bounds on every value of a spec, from the declared ranges."""
