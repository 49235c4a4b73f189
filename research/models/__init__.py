"""Model providers, their prices and failures, and the extractive model."""
