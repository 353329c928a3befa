"""One function for each stored job of a run, the benchmark, and the check of a machine."""
