"""Plan-aware recipe generation."""
