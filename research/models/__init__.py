"""Model providers, with their prices and failures."""
