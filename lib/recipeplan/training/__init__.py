"""The one training path, and what each model brings to it."""
