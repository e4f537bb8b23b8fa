"""Specs made from a spec: ablations, edits, and a term as a potential."""
