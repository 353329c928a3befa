"""The style that all tables and plots share."""
