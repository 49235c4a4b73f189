"""Run files, their history and their exports."""
