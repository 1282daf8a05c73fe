import os
import shutil
import subprocess

from poollab.publish.assets import CLONE


def copy_of_clone(folder):
    """The files that git would commit, for a test that changes them."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in map(os.fsdecode, subprocess.check_output(command, cwd=CLONE).split(b"\0")):
        if (CLONE / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CLONE / name, folder / name)
    return folder
