"""A prompt, a plan and a decoder in; steps out."""
