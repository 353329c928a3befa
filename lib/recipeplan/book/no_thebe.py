"""A Sphinx extension that drops Thebe's scripts: they are unused, and fail on every page."""

from typing import Any


def setup(app: Any) -> dict[str, bool]:
    app.connect("html-page-context", _drop_scripts, priority=900)
    return {"parallel_read_safe": True}


def _drop_scripts(app: Any, page: str, template: str, context: Any, doctree: Any) -> None:
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body')}".lower()
    ]
