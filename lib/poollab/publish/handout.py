"""A notebook as a student gets it: stamped, so that later we can tell whether it was edited.

`web/jupyterlab/renewing.js` reads the same stamp, for notebooks that are stored in a browser.
"""

import hashlib
import json
import re
from importlib import resources
from typing import Any

from poollab.publish import notebooks

CHECK = re.compile(r"\b(?:lesson\d\d|lab_[a-z])\.check\w*")


def text_digest(notebook: Any) -> str:
    """Changes when someone types. To run a notebook changes only outputs, and adds empty cells."""
    texts = [cell.source + cell.metadata.get("answer", "") for cell in notebook.cells]
    return hashlib.sha256("\0".join(filter(str.strip, texts)).encode()).hexdigest()[:16]


def stamped(notebook: Any) -> Any:
    notebook.metadata["poollab"] = {"format": 1, "text": text_digest(notebook)}
    return notebook


def handed_out_text(notebook: Any, name: str, edition: str) -> str | None:
    """The digest that a notebook had before the student got it."""
    return notebook.metadata.get("poollab", {}).get("text") or _unstamped(edition).get(name)


def describe(handouts: dict[str, Any], edition: str) -> dict[str, Any]:
    """What the page in the browser needs to know: each notebook's text and checks, in order."""
    welcome = notebooks.read(notebooks.lessons_folder() / "welcome.ipynb")
    rows = re.findall(r"^\| \[(.+?)\]\((.+?)\)", "\n".join(c.source for c in welcome.cells), re.M)
    return {
        "texts": {name: text_digest(notebook) for name, notebook in handouts.items()},
        "unstamped": _unstamped(edition),
        "lessons": [
            {"name": name, "title": title, "checks": _checks(handouts[name])}
            for title, name in rows
        ],
    }


def _checks(notebook: Any) -> list[str]:
    exercises = [cell for cell in notebook.cells if "exercise" in notebooks.tags(cell)]
    return [CHECK.findall(cell.source)[-1] for cell in exercises]


def _unstamped(edition: str) -> dict[str, str]:
    """The digests of the first release, whose notebooks have no stamp."""
    table = resources.files("poollab_data").joinpath("first-release.json").read_bytes()
    return dict(json.loads(table)[edition])
