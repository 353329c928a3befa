"""Geluykens et al.'s procedure generation as translation: five models behind one interface."""
