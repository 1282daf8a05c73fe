"""Typeset formulas with KaTeX as the site is built, so that no page needs a script for them."""

import functools
import subprocess
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from poollab._errors import Refusal
from poollab.publish import assets


def add_renderer(app: Sphinx) -> None:
    app.add_html_math_renderer("katex", (_write, None), (_write, None))
    app.add_css_file("poollab/katex/katex.min.css")


def _write(writer: Any, formula: nodes.Element) -> None:
    block = isinstance(formula, nodes.math_block)
    tag = 'div tabindex="0"' if block else "span"  # a block scrolls when it is too wide
    html = _typeset(formula.astext(), block)
    writer.body.append(f'<{tag} class="math">{html}</{tag.split()[0]}>')
    raise nodes.SkipNode


@functools.cache
def _typeset(tex: str, block: bool) -> str:
    command = ["node", str(assets.install_packages() / "katex/dist/cli.js")]
    if block:
        command.append("--display-mode")
    result = subprocess.run(command, input=tex, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise Refusal(f"KaTeX could not typeset {tex}\n{result.stderr}")
    return result.stdout.strip()
