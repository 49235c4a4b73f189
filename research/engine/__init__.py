"""Runs a team and turns what it does into events."""
