"""The engine of research-tui: runs a team of Strands agents and reports it as events."""
