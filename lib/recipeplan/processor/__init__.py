"""The import path that `PlanLogitsProcessor` was released under."""

from recipeplan.api.processor import PlanLogitsProcessor

__all__ = ["PlanLogitsProcessor"]
