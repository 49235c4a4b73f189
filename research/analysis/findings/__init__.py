"""The checks that give a run its findings. They read only its events, and ask no model."""
