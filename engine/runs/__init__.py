"""A run's folder. No torch."""
