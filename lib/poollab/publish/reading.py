"""Mark a notebook's guesses, covered results and folded code for the site."""

from typing import Any


def prepare(notebook: Any) -> None:
    pass
