"""What a DiT family must provide, one short file for each, and the built-in models."""

import logging

# Where torchao is installed, diffusers imports it, and these then warn of kernels and formats that we never use.
for _name in ("torchao", "torch.utils._pytree", "diffusers.quantizers.torchao"):
    logging.getLogger(_name).setLevel(logging.ERROR)

# SanaPipeline's signature names Gemma, but it works with any causal encoder, such as the emoji model's.
logging.getLogger("diffusers.pipelines.pipeline_utils").addFilter(
    lambda record: not record.getMessage().startswith("Expected types for text_encoder")
)
