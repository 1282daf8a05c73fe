"""What the first release, commit 541ff93, stored for a student. It was made by running that commit.

`student/` and `live/` are copies from `poollab start`. `indexeddb.json` is JupyterLite's storage
for a site at /course/, in Playwright's form. In `student/` and in JupyterLite, lesson 01 was run
and saved, and lesson 03 has a right answer to its second exercise.
"""

import json
import tarfile
from pathlib import Path

from poollab.publish import notebooks
from poollab.publish.assets import CLONE

ANSWER = "# my first answer, café"
# Today's notebooks that were in that release. The list never grows.
NOTEBOOKS = [
    notebooks.lessons_folder() / name
    for name in json.loads((CLONE / "data/first-release.json").read_bytes())["student"]
]


def unpack(folder):
    with tarfile.open(Path(__file__).with_name("first_release.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder
