"""The schema.org recipe in a saved web page."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

from recipeplan.corpora.records import Located, fatal

_RECIPE = re.compile(r""""@type"\s*:\s*\[?\s*"Recipe"|schema\.org/Recipe["']""", re.IGNORECASE)

log = logging.getLogger(__name__)


def page_records(page: str, path: Path) -> Iterator[Located]:
    """recipe-scrapers finds it, in JSON-LD or microdata, and fetches nothing.

    Its own lines are not used: they have headings as steps, and lose text between < and >.
    """
    from recipe_scrapers import NoSchemaFoundInWildMode, scrape_html

    try:  # a name that is no site's chooses the general scraper
        recipe = scrape_html(page, org_url="page", supported_only=False).schema.data
    except (NoSchemaFoundInWildMode, AttributeError, TypeError):  # the last two for odd markup
        yield fatal(1, "no schema.org recipe could be read from this page")
        return
    if (count := len(_RECIPE.findall(page))) > 1:
        log.warning("%s: the page marks up %d recipes, and only the first is read", path, count)
    yield "recipe 1", recipe
