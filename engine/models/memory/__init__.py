"""The memory that a model needs, and what this machine has. No torch."""
