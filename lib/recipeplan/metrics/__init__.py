"""Scores for plans and for generated text."""
