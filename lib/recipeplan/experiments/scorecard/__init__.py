"""What the papers claim, our own checks, and the one rule that gives each a verdict."""
