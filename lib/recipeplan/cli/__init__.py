"""The ``recipeplan`` command."""

from recipeplan.cli.arguments import main, parser

__all__ = ["main", "parser"]
