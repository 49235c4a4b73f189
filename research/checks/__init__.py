"""Citation checks and handoff findings: pure functions of a run's events."""
