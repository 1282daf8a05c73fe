import ast
import re
from pathlib import Path

from poollab import practice
from support.imports import packages_loaded_by

CHECKS = sorted(Path(practice.__file__).parent.glob("[!_]*.py"))


def test_no_module_imports_from_a_module_of_checks():
    names = "|".join(path.stem for path in CHECKS)
    found = [
        f"{path.name}: {ast.unparse(node)}"
        for path in Path(practice.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        and re.search(rf"\b({names})\b", ast.unparse(node))
    ]
    assert found == []


def test_the_lessons_checks_import_only_the_standard_library():
    """They also run in a browser."""
    lessons = ", ".join(path.stem for path in CHECKS if path.stem.startswith("lesson"))
    assert packages_loaded_by(f"from poollab.practice import {lessons}") == ["poollab"]
