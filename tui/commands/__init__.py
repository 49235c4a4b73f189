"""The commands of `research-tui`. Only these reach the engine."""
