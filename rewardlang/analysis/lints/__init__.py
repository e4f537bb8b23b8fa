"""Warnings about specs that are valid, but are unlikely to teach what their authors meant."""
