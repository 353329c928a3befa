"""How fast each decoder is, as ratios within one run."""
