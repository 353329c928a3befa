"""The record type, ingredient lines, the stage schema and the tagger."""

from recipeplan.recipes.records import Method, Procedure, Requirement

__all__ = ["Method", "Procedure", "Requirement"]
