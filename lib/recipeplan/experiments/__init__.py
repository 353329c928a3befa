"""One function for each stored job of a run."""
