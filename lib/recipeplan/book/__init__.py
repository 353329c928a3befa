"""Building the book, and the style that its tables and plots share."""
