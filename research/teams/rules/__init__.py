"""The rules of teams that come from a team file. Models judge; this code enforces."""
