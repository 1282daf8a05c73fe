"""Typeset formulas with KaTeX as the site is built, so that no page needs a script for them."""

import functools
from typing import Any

from docutils import nodes

from poollab.publish import assets


def write(writer: Any, formula: nodes.Element) -> None:
    block = isinstance(formula, nodes.math_block)
    tag = 'div tabindex="0"' if block else "span"  # a block scrolls when it is too wide
    html = _typeset(formula.astext(), block)
    writer.body.append(f'<{tag} class="math">{html}</{tag.split()[0]}>')
    raise nodes.SkipNode


@functools.cache
def _typeset(tex: str, block: bool) -> str:
    katex = assets.install_packages() / "katex/dist/cli.js"
    mode = ["--display-mode"] if block else []
    return assets.run(["node", katex, *mode], f"KaTeX could not typeset {tex}", input=tex).strip()
