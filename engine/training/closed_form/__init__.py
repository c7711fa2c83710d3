"""The closed-form edit that initialises the adapter, after UCE (arXiv 2308.14761)."""
