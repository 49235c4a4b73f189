"""A run: its events, their fold into state, and its files."""
