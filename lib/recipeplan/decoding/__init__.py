"""The decoding core: tensors and callables in, tokens out."""
