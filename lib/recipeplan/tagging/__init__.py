"""The rule-based stage tagger."""
