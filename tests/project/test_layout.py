"""The library's shape: a true map, no import cycles, and a subject that needs no machinery."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import poollab

LIBRARY = Path(poollab.__file__).parent
MAP = {
    heading: re.findall(r"^    (\w+)", rows, re.M)
    for heading, rows in re.findall(r"^(The [^.]+)\..*\n((?:    .*\n)+)", poollab.__doc__, re.M)
}


def imports(package):
    """What each module imports from its package: at the top, in a function or only for types."""
    files = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    files = {name.removesuffix(".__init__"): path for name, path in files.items()}
    graph = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & set(files)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                for alias in node.names:
                    module = f"{node.module}.{alias.name}"
                    graph[name] |= {module if module in files else node.module} & set(files)
    return graph


def between_parts(graph):
    """The same for the names that a listing of the package shows."""
    parts = {}
    for name, imported in graph.items():
        part = name.partition(".")[2].partition(".")[0]
        others = {other.partition(".")[2].partition(".")[0] for other in imported}
        parts.setdefault(part, set()).update(others - {part})
    return parts


def refuse_cycles(graph):
    graphlib.TopologicalSorter(graph).prepare()


def test_the_map_names_each_public_module_once():
    public = [path.stem for path in LIBRARY.glob("[a-z]*") if path.suffix in ("", ".py")]
    assert sorted(name for names in MAP.values() for name in names) == sorted(public)


def test_no_modules_import_each_other():
    refuse_cycles(imports(LIBRARY))


def test_no_parts_import_each_other():
    refuse_cycles(between_parts(imports(LIBRARY)))


def test_the_subject_imports_no_model_and_no_machinery():
    parts = between_parts(imports(LIBRARY))
    imported = set().union(*(parts[name] for name in MAP["The subject"]))
    assert imported <= {*MAP["The subject"], "_validate", "_expiry", "scratch"}


def test_a_cycle_inside_a_function_is_found(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/till.py").write_text("from shop.stock import count", "utf-8")
    (tmp_path / "shop/stock.py").write_text("def count():\n    from shop import till", "utf-8")
    with pytest.raises(graphlib.CycleError):
        refuse_cycles(imports(tmp_path / "shop"))
