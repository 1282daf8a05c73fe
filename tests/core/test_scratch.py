import subprocess
import sys
from pathlib import Path

from support.waiting import until


def test_a_databases_folder_goes_when_its_owner_is_killed():
    script = "from poollab import library; print(library.build().parent, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as owner:
        folder = Path(owner.stdout.readline().strip())
        assert (folder / "library.db").is_file()
        owner.kill()
    until(lambda: not folder.exists(), seconds=30)
