"""Estimates and tests on a study's scores."""
