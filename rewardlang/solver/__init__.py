"""Finite worlds, solved exactly."""
