import json

import pytest

from recipeplan.corpora.reading import WHOLE_RECIPE, read_records


@pytest.fixture
def recipes_of(tmp_path):
    """Reads a file's text, or a value saved as JSON, as (title, ingredients, steps)."""

    def read(content, **options):
        path = tmp_path / "recipes"
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return [tuple(row[name] for name in WHOLE_RECIPE) for row in read_records(path, **options)]

    return read
