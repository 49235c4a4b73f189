"""Starts runs on a team file or a Python team, and checks the set-up for `doctor`."""
