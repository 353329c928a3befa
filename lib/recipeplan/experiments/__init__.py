"""One function for each stored stage of a run."""
