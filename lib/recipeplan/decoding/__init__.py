"""The decoding core: prompts and callables in, tokens out."""
