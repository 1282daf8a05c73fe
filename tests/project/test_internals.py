"""The names that the course takes from inside other programs are still there.

docs/internals.md lists each place. These tests read the installed programs, and need no browser.
"""

import re
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pygments
import pytest

from poollab.publish import lite_packages
from poollab.publish.assets import CLONE
from poollab.show import Line, plot, quiz

PACKAGES = Path(sysconfig.get_path("purelib"))
LAB = lite_packages.EXTENSIONS.parent / "lab"
WORD = r"[\w-]+"
# In a selector or a style: .a-class, #an-id, [data-attribute] and --a-variable.
STYLE_NAME = r"(?:[.#]|(?=--[a-z])|\[(?=data-))((?:--)?[a-z]+-[\w-]+)"
OURS = r"(--)?poollab-.*|data-state|settings-by-library|plot-area|the-course|three-ways-in"


def text_of(folder, *patterns):
    files = [file for pattern in patterns for file in folder.glob(pattern)]
    assert files, f"{folder} has no {patterns}"
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def scripts_and_styles(*folders):
    return "\n".join(text_of(folder, "**/*.js", "**/*.css") for folder in folders)


def style_names(*patterns):
    names = set(re.findall(STYLE_NAME, text_of(CLONE / "web", *patterns)))
    names = {name for name in names if not re.fullmatch(OURS, name)}
    assert names
    return names


@pytest.fixture(scope="module")
def jupyterlab():
    return scripts_and_styles(LAB)


@pytest.fixture(scope="module")
def jupyterlite():
    (archive,) = PACKAGES.glob("jupyterlite_core/*.tgz")
    with tarfile.open(archive) as app:
        scripts = [app.extractfile(file).read() for file in app if file.name.endswith(".js")]
    return b"\n".join(scripts).decode()


def test_the_table_names_files_and_tests_that_exist():
    lines = (CLONE / "docs/internals.md").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith("| `")]
    assert rows
    for place, _, guards in rows:
        for name in re.findall(r"`(.+?)`", place):
            assert any(CLONE.glob(name)) or any(CLONE.glob(f"lib/poollab/{name}")), name
        assert "`" in guards, f"no test guards {place}"
        for guard in re.findall(r"`(.+?)`", guards):
            file, _, test = guard.partition("::")
            assert f"def {test or 'test_'}" in text_of(CLONE / "tests", file), guard


def test_jupyterlab_and_its_extensions_have_our_style_names(jupyterlab):
    others = ["@deathbeds/jupyterlab-deck", "@jupyter-widgets", "jupyterlab-plotly"]
    theirs = jupyterlab + scripts_and_styles(*(lite_packages.EXTENSIONS / name for name in others))
    assert style_names("jupyterlab/*.*s", "shared/*") - set(re.findall(WORD, theirs)) == set()


@pytest.mark.parametrize("program", ["jupyterlab", "jupyterlite"])
def test_the_commands_and_plugins_that_we_name_exist(program, request):
    ours = text_of(CLONE, "web/jupyterlab/*.js*")
    if program == "jupyterlab":
        ours += text_of(CLONE, "lib/poollab/cli/launch.py")
    names = set(re.findall(r'"((?:@jupyterlab/)?[a-z-]+:[a-z-]+)"', ours))
    theirs = request.getfixturevalue(program)
    assert {"notebook:run-cell", "@jupyterlab/notebook-extension:cell-executor"} <= names
    assert [n for n in names if not n.startswith("poollab:") and f'"{n}"' not in theirs] == []


@pytest.mark.parametrize("program", ["jupyterlab", "jupyterlite"])
def test_mathjax_leaves_the_dollars_in_our_outputs_alone(program, request):
    (ignored,) = set(re.findall(r'ignoreHtmlClass:"(\w+)"', request.getfixturevalue(program)))
    chart = plot(Line("cost", [1], [1]), x="x", y="y", says="From $1 to $2.")
    for html in (chart.caption(), chart.table._repr_html_(), quiz("03-sizing")._repr_html_()):
        assert ignored in re.match(r'<div class="(.*?)"', html)[1].split()


def test_the_sites_theme_has_our_style_names():
    folders = ["pydata_sphinx_theme", "sphinx_book_theme", "sphinx/themes/basic", "myst_nb"]
    theirs = "\n".join(text_of(PACKAGES / name, "**/*.*s", "**/*.html") for name in folders)
    assert style_names("site/*.css", "site/theme.js") - set(re.findall(WORD, theirs)) == set()


def test_sphinxs_search_script_has_the_parts_that_we_call():
    script = text_of(PACKAGES, "sphinx/themes/basic/static/searchtools.js")
    for part in [
        "Search.query(query)",
        "Search.output = ",
        "return [query, searchTerms, excludedTerms, highlightTerms, objectTerms]",
        "_performSearch: (query, searchTerms, excludedTerms, highlightTerms, objectTerms)",
        "_displayNextItem(results, results.length, searchTerms, highlightTerms)",
        "_displayItem(results.pop(),",
        'localStorage.setItem("sphinx_highlight_terms"',
    ]:
        assert part in script


def test_nbval_reads_each_option_that_we_set():
    options = re.findall(r"config\.option\.nbval\w*", text_of(CLONE, "conftest.py"))
    plugin = text_of(PACKAGES, "nbval/plugin.py")
    assert options
    assert [option for option in options if not re.search(rf"{option}\b", plugin)] == []


def test_ipython_needs_none_of_the_lexers_that_jupyterlite_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    code = (
        "import sys, IPython; IPython.InteractiveShell().run_cell('1 / 0');"
        "print(*sys.modules, file=sys.stderr)"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    needed = [f"{name.replace('.', '/')}.py" for name in run.stderr.decode().split()]
    assert "pygments/lexers/python.py" in needed
    needed.remove("pygments/lexers.py")  # the package itself
    assert list(filter(lite_packages._UNUSED_LEXER.match, needed)) == []
    root = Path(pygments.__file__).parents[1]
    files = [file.relative_to(root).as_posix() for file in root.glob("pygments/**/*.py")]
    assert len(list(filter(lite_packages._UNUSED_LEXER.match, files))) > len(files) / 2


def test_an_editable_install_has_the_extension():
    installed = {file.name for file in (lite_packages.EXTENSIONS / "poollab/static").glob("*")}
    assert installed >= {file.name for file in CLONE.glob("web/jupyterlab/*.js")}
