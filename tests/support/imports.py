import subprocess
import sys

_PROGRAM = """
import sys
before = {{*sys.modules, "_missing_stdlib_info"}}  # part of Python 3.15, but not on its list
{code}
print(*{{name.partition(".")[0] for name in sys.modules.keys() - before}} - sys.stdlib_module_names)
"""


def packages_loaded_by(code):
    """Those outside the standard library, in a new Python."""
    command = [sys.executable, "-c", _PROGRAM.format(code=code)]
    return subprocess.check_output(command, encoding="utf-8").split()
