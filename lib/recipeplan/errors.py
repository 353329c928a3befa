"""The exceptions that users are meant to see."""


class RecipeplanError(ValueError):
    """A problem that the user can fix. The message names the cause and the place."""


class MissingResource(RecipeplanError):
    """A model or a data file that could be neither found nor fetched."""


def first_line(error: BaseException | str) -> str:
    """The gist of another library's exception, for quoting in our own message."""
    lines = str(error).strip().splitlines()
    return lines[0] if lines else type(error).__name__


def check_positive(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise RecipeplanError(f"{name} must be more than 0, not {value!r}")
