"""Batched passes of a model, its encoded text, and trajectories."""
