"""The workflows run only on GitHub, so check here what they assume about the clone."""

import re

from poollab.publish.assets import CLONE

WORKFLOW = (CLONE / ".github/workflows/tests.yml").read_text("utf-8")


def test_each_path_that_it_tests_exists():
    patterns = re.findall(r"(?<= )(?:tests|lessons|\.ci)/\S+", WORKFLOW)
    assert patterns
    assert [pattern for pattern in patterns if not list(CLONE.glob(pattern))] == []


def test_the_container_has_the_courses_python():
    version = (CLONE / ".python-version").read_text("utf-8").strip()
    assert f"image: python:{version}-" in WORKFLOW
