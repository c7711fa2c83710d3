"""Small models that read English through a frozen pretrained encoder and draw emoji, and a judge of their pictures."""
