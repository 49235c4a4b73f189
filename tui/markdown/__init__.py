"""Markdown that stays quick while it streams: cut into sections, each laid out once."""
