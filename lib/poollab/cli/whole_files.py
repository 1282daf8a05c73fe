"""Write a file whole or not at all, and say plainly why not."""

import errno
import os
import shutil
from pathlib import Path

from poollab._errors import Refusal


def write_whole(target: Path, content: bytes) -> None:
    """Write aside and rename, so that a full disk or a crash leaves the old file as it was."""
    target = target.resolve()  # through a link, not over it
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists() and not os.access(target, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, "")
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refusal(f"{target} could not be written. {_cause(error)}") from None


def _cause(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "The disk is full, or you have reached your limit on it. Free some space."
    if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        return "The file or its folder is read-only. Make it writable, or use another folder."
    return f"{error.strerror}."
