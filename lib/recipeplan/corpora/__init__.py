"""Fetching, reading, cleaning and splitting corpora."""
