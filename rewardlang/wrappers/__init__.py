"""Specs on live environments: adapters for Gymnasium and PettingZoo."""
