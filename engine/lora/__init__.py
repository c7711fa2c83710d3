"""The adapter, and its files."""
