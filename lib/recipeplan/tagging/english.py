"""spaCy's small English pipeline: conda-forge's package, fetched once, since PyPI has none."""

import asyncio
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from recipeplan.errors import RecipeplanError, first_line
from recipeplan.runtime.files import cache_folder, locked

MODEL, VERSION = "en_core_web_sm", "3.8.0"
_PACKAGE = f"spacy-model-{MODEL}"
_SHA256 = bytes.fromhex("27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121")


@cache
def english() -> Any:
    """The tokenizer, the part-of-speech tagger and the lemmatizer."""
    import spacy

    return spacy.load(fetch(), exclude=["parser", "senter", "ner"])


def fetch() -> Path:
    folder = cache_folder() / f"{MODEL}-{VERSION}"
    if folder.exists():
        return folder
    with locked(folder), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        if not folder.exists():  # else another process fetched it meanwhile
            try:
                with ThreadPoolExecutor(1) as thread:  # a notebook already runs an event loop
                    thread.submit(asyncio.run, _download(Path(scratch))).result()
            except Exception as error:  # rattler's exceptions share no base class
                raise RecipeplanError(
                    f"could not download spaCy's {MODEL} from conda-forge: {first_line(error)}. "
                    f"Check the network, or copy the pipeline's folder to {folder}"
                ) from error
            Path(scratch, "site-packages", MODEL, folder.name).rename(folder)
    return folder


async def _download(folder: Path) -> None:
    import rattler
    from rattler.package_streaming import download_and_extract

    spec = f"{_PACKAGE} =={VERSION}"
    found = await rattler.Gateway().query(["conda-forge"], ["noarch"], [spec], recursive=False)
    urls = [record.url for records in found for record in records if record.sha256 == _SHA256]
    if not urls:
        raise LookupError(f"the channel has no {spec} with the expected checksum")
    await download_and_extract(rattler.Client(), urls[0], folder, _SHA256)
