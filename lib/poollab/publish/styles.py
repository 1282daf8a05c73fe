"""Cut the theme's style sheets down to the rules that the site can use.

They hold all of Bootstrap and thousands of icons, and a page shows nothing until they have arrived.
"""

import re
from pathlib import Path

SHEETS = ["styles/pydata-sphinx-theme.css", "mystnb.*.css"]
# All that can give an element a class.
_USERS = ["**/*.html", "_static/*.js", "_static/scripts/*.js", "_static/poollab/*.js"]
# A rule that follows another, with no comment or escape in its selectors. No keyframe is one.
_RULE = re.compile(r"(?<=})([^{}@/\\%]+)\{[^{}]*\}")


def trim(site: Path) -> None:
    texts = (file.read_text("utf-8") for pattern in _USERS for file in site.glob(pattern))
    words = {word for text in texts for word in re.findall(r"[\w-]+", text)}
    for pattern in SHEETS:
        (sheet,) = (site / "_static").glob(pattern)
        sheet.write_text(without_unused_rules(sheet.read_text("utf-8"), words), "utf-8")


def without_unused_rules(css: str, classes: set[str]) -> str:
    """Drop a rule if each of its selectors needs a class that is not one of these."""

    def if_used(rule: re.Match[str]) -> str:
        # A class in brackets, as in :not(.a) or :is(.a, .b), is not one that the selector needs.
        selectors, count = rule[1], 1
        while count:
            selectors, count = re.subn(r"\([^()]*\)|\[[^][]*\]", "", selectors)
        needs = (re.findall(r"\.([\w-]+)", each) for each in selectors.split(","))
        return rule[0] if any(map(classes.issuperset, needs)) else ""

    return _RULE.sub(if_used, css)
