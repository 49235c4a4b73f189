"""Runs another program with the probe inside it, and makes runs of what the probe reports."""
