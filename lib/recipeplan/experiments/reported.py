"""The papers' reported figures."""

import tomllib
from typing import Any

from recipeplan.locations import DATA
from recipeplan.settings import TRANSLATORS

REPORTED: dict[str, Any] = tomllib.loads((DATA / "reported.toml").read_text(encoding="utf-8"))
TABLE_4_MODELS = TRANSLATORS[:5]
MODEL_NAMES = {
    "lstm": "LSTM",
    "cnn": "CNN",
    "transformer": "Transformer",
    "gpt2": "GPT-2",
    "bart": "BART",
    "bart_from_scratch": "BART from scratch",
}
