"""Metrics for plans and for generated text, and their statistics."""
