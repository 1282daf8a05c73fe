from pathlib import PurePosixPath

import pytest

from poollab._errors import Refusal
from poollab.cli import main
from poollab.publish import assets, notebooks, pages, styles


def test_a_folder_of_other_files_is_never_replaced(tmp_path, capsys):
    (tmp_path / "thesis.txt").write_text("mine")
    assert main(["book", "--out", str(tmp_path)]) == 1
    assert "did not build" in capsys.readouterr().err
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_without_npm_it_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "CLONE", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match=r"Install Node\.js 26"):
        assets.install_packages()


def test_a_cells_code_cannot_break_out_of_the_page():
    notebook = notebooks.read(notebooks.lessons_folder() / "welcome.ipynb")
    for cell in notebook.cells:
        cell.source += "  # </script><script>"
    pages.prepare(notebook, PurePosixPath("lessons/welcome"))
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    (explorer,) = (data for data in shown if "<form" in data.get("text/html", ""))
    assert list(explorer) == ["text/html"]
    assert explorer["text/html"].count("</script>") == 1


def test_only_rules_that_can_never_apply_are_cut_from_a_style_sheet():
    kept = [
        ".used{a:b}",
        "p,.unused{a:b}",
        ".used:not(.unused){a:b}",
        ":is(.unused,.used) a[href$='.pdf']{a:b}",
        "@keyframes k{0%{a:b}12.5%{a:b}}",
        "@font-face{src:url(a.woff)}",
    ]
    css = ".unused>.used,.other{a:b}".join(kept) + "@media print{p{a:b}.unused{a:b}}"
    assert styles.without_unused_rules(css, {"used"}) == "".join(kept) + "@media print{p{a:b}}"


def test_the_sites_home_page_links_to_the_guides_and_needs_no_button_for_its_slider():
    notebook = notebooks.read(notebooks.lessons_folder() / "welcome.ipynb")
    assert "Turn on its controls" in notebook.cells[0].source
    pages.prepare(notebook, PurePosixPath("lessons/welcome"))
    text = "\n".join(cell.source for cell in notebook.cells)
    assert "(guides/routes.md)" in text and "Turn on its controls" not in text
