"""What every chapter imports first."""

import os
from pathlib import Path

from recipeplan.locations import ROOT
from recipeplan.runtime.console import quiet_libraries, set_up_kernel

quiet_libraries()
set_up_kernel()
if Path.cwd() == ROOT / "chapters":  # as in JupyterLab; a path in a cell means what it does to make
    os.chdir(ROOT)

from recipeplan.experiments.reported import REPORTED  # noqa: E402
from recipeplan.experiments.results import Results  # noqa: E402
from recipeplan.experiments.run import Run  # noqa: E402
from recipeplan.report.captions import INTERVALS, REPORTED_NOTE, banner, source  # noqa: E402
from recipeplan.report.display import say, table  # noqa: E402

__all__ = [
    "INTERVALS",
    "REPORTED",
    "REPORTED_NOTE",
    "Results",
    "Run",
    "banner",
    "say",
    "source",
    "table",
]
