"""What every chapter imports first."""

from recipeplan.console import quiet_libraries

quiet_libraries()

from recipeplan.experiments.run import Run  # noqa: E402
from recipeplan.printed import PRINTED  # noqa: E402
from recipeplan.report.display import say, table  # noqa: E402
from recipeplan.report.labels import INTERVALS, PRINTED_NOTE, banner, source  # noqa: E402

__all__ = ["INTERVALS", "PRINTED", "PRINTED_NOTE", "Run", "banner", "say", "source", "table"]
