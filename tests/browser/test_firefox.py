import subprocess
import sys

import firefox


def test_every_test_that_is_listed_exists(pytestconfig):
    """Otherwise a renamed test would leave Firefox, and nobody would notice."""
    files = {f"tests/browser/{test.partition('::')[0]}" for test in firefox.TESTS}
    command = [sys.executable, "-m", "pytest", "--collect-only", "-q", "-k", "firefox", *files]
    listing = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert listing.returncode == 0, listing.stdout
    found = [line for line in listing.stdout.splitlines() if "::" in line]
    for test, parts in firefox.TESTS.items():
        cases = [line for line in found if f"{test}[" in line]
        assert cases, f"There is no {test}"
        assert all(any(part in case for case in cases) for part in parts), f"{test} has {cases}"
