"""A progress bar that is seen only by someone who is running the notebook."""

import html
import sys
from collections.abc import Collection, Iterator
from typing import Any


class progress[T]:
    """`with progress("Loading"):` round one slow step, or `for n in progress("Sizes", sizes):`.

    The bar goes when the work ends. It uses no thread or timer, so it disturbs no measurement.
    """

    def __init__(self, label: str, steps: Collection[T] = ()) -> None:
        self._label = label
        self._steps = steps
        self._display: Any = None

    def __enter__(self) -> None:
        if _someone_is_watching():
            from IPython.display import display

            self._display = display(self._bar(0), raw=True, display_id=True)

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.update({}, raw=True)

    def __iter__(self) -> Iterator[T]:
        with self:
            for done, step in enumerate(self._steps):
                if self._display:
                    self._display.update(self._bar(done), raw=True)
                yield step

    def _bar(self, done: int) -> dict[str, str]:
        total = len(self._steps)
        text = f"{self._label}: {done} of {total} done" if total else f"{self._label}…"
        amount = f' value="{done}" max="{total}"' if total else ""
        bar = f"<label><progress{amount}></progress> {html.escape(text)}</label>"
        return {"text/plain": text, "text/html": bar}


def _someone_is_watching() -> bool:
    """JupyterLab offers to answer `input()`. nbval and `poollab refresh` have nobody to ask."""
    ipython = sys.modules.get("IPython")
    kernel = getattr(ipython and ipython.get_ipython(), "kernel", None)
    request = kernel.get_parent() if kernel and hasattr(kernel, "get_parent") else {}
    return bool(request.get("content", {}).get("allow_stdin"))
