"""Widgets draw a run's state and post messages. They do no I/O."""
