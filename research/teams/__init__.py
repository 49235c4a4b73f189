"""Team definitions and their loaders."""
