"""Settings, paths, input limits and the error that users read."""
