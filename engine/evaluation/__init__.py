"""What a LoRA does to a model: probes, the search for damage, and collapse."""
