"""The human evaluation: blind rating pages, the raters' files, and their statistics."""
