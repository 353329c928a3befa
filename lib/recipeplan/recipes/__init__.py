"""The record type, ingredient lines and the stage schema."""

from recipeplan.recipes.records import Method, Procedure, Requirement

__all__ = ["Method", "Procedure", "Requirement"]
