"""Where the checkout, the stores and the package's data are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
DATA = PACKAGE / "data"
SHIPPED = PACKAGE / "weights"  # the recorded jobs that the command line needs

# JupyterLab starts a kernel in chapters/, so the working folder will not do in a checkout.
ROOT = PACKAGE.parents[1] if (PACKAGE.parents[1] / "_toc.yml").exists() else Path.cwd()
RESULTS = ROOT / "results" / "small"  # the rest of that run
STUDY = ROOT / "results" / "study"
RUNS = ROOT / "runs"
RATINGS = ROOT / "ratings"
KEYS = ROOT / "build" / "keys"  # of the book's rating pages; beside the site, never in it
INGREDIENTS = "ingredients.json"  # an export's list of all known names, beside its splits
