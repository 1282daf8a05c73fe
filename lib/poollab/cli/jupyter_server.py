"""What the course adds to a Jupyter server that shows a student's copy, on a laptop or on a hub."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_server.base.handlers import JupyterHandler
from tornado import web

from poollab._errors import Refusal
from poollab.cli import workspace
from poollab.cli.whole_files import write_whole
from poollab.publish import handout


def _load_jupyter_server_extension(server: Any) -> None:
    root = Path(server.root_dir)
    for inside in ("", "my-course/", "my-course-live/"):
        if edition := workspace.edition_of(root / inside):
            break
    else:
        return
    files = workspace.course_files(edition)
    handouts = {n: workspace.parse(file) for n, file in files.items() if n.endswith(".ipynb")}
    about = {
        "folder": inside,
        "originals": "poollab/originals/",
        "workedOn": _passed(root / inside),
    }
    page = server.web_app.settings.setdefault("page_config_data", {})
    page["poollab"] = handout.describe(handouts, edition) | about
    record = root / inside / workspace.OWN_FOLDER / "progress.json"
    routes = [
        (f"{server.base_url}poollab/originals/(.+)", _Originals, {"files": files}),
        (f"{server.base_url}poollab/progress", _Progress, {"record": record}),
    ]
    server.web_app.add_handlers(".*", routes)
    server.contents_manager.atomic_writing = _writing_whole


def _passed(folder: Path) -> list[str]:
    """The notebooks with a right answer. The page reads them if it has no record of progress."""
    return [
        path.relative_to(folder).as_posix()
        for path in [*folder.glob("*.ipynb"), *folder.glob("labs/*.ipynb")]
        if path.is_file() and "✓ Correct.".encode() in path.read_bytes()
    ]


@contextmanager
def _writing_whole(path: str, text: bool = True, **_: object) -> Iterator[Any]:
    """Jupyter itself writes over the old file, so a full disk can leave half of one."""
    draft = io.StringIO() if text else io.BytesIO()
    yield draft
    content = draft.getvalue()
    try:
        write_whole(Path(path), content.encode() if isinstance(content, str) else content)
    except Refusal as refusal:
        raise web.HTTPError(507, str(refusal)) from None


class _Originals(JupyterHandler):
    def initialize(self, files: dict[str, bytes]) -> None:
        self.files = files

    @web.authenticated
    def get(self, name: str) -> None:
        if name not in self.files:
            raise web.HTTPError(404)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self.files[name])


class _Progress(JupyterHandler):
    """Only stores the record. The page makes it, as it must in JupyterLite."""

    def initialize(self, record: Path) -> None:
        self.record = record

    @web.authenticated
    def get(self) -> None:
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(self.record.read_bytes() if self.record.exists() else b"")

    @web.authenticated
    def put(self) -> None:
        with _writing_whole(str(self.record), text=False) as file:
            file.write(self.request.body)
