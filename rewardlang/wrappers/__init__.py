"""Specs on live environments, and the episodes they produce."""
