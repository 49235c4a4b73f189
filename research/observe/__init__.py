"""Turns the probe's facts into events, and answers the probe when it waits for a pause or a reused reply."""
