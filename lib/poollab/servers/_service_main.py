"""The program that a Service runs."""

import asyncio
import inspect
import pickle
import resource
import sys
import traceback
from pathlib import Path

assert sys.platform != "win32"

if __name__ == "__main__":
    folders, here, descriptors, copy = pickle.loads(Path(sys.argv[1]).read_bytes())
    sys.path += folders  # again, since PYTHONPATH cannot hold one with a colon in its name
    main, arguments = pickle.loads(copy)
    if descriptors:
        # Python 3.15 imports a module for its first traceback, which needs a free descriptor.
        traceback.format_exception(OSError())
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, hard))
    if inspect.iscoroutine(result := main(here, **arguments)):
        asyncio.run(result)
