"""The core runs in a browser, where only the standard library is at hand."""

import subprocess
import sys

PROGRAM = """
import sys
before = {*sys.modules, "_missing_stdlib_info"}  # part of Python 3.15, but not on its list
import poollab
from poollab import library, load, model, queueing, timing
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""


def test_importing_poollab_loads_only_the_standard_library():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split() == [
        "poollab"
    ]
