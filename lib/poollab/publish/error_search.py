"""Read the entries of `lessons/errors.md`, and give them to the site's search page.

The page is the only copy. docs/writing.md describes the form of an entry, and
web/site/error-search.js matches a pasted line against what is prepared here.
"""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from docutils import nodes
from markdown_it import MarkdownIt

from poollab._errors import Refusal

PAGE = "lessons/errors"
# When a line holds several messages, the one with the highest rank explains the others.
RANKS = {"wrapper": 0, "general": 1, "specific": 2, "root": 3}
FIELDS = ("Cause", "Fix", "Learn")


@dataclass(frozen=True)
class Message:
    product: str
    text: str
    source: str


@dataclass(frozen=True)
class Entry:
    title: str
    rank: int
    messages: list[Message]
    fields: dict[str, str]


def read(page: str) -> tuple[list[Entry], dict[str, dict[str, str]]]:
    """The page's entries, and its tables of libraries by anchor. Values are still Markdown."""
    entries, tables = [], {}
    for title, body in re.findall(r"^### ([^\n]+)\n(.*?)(?=^##|\Z)", page, re.M | re.S):
        if rows := re.findall(r"^\| (.+?) \| (.+?) \|", body, re.M):
            tables[nodes.make_id(title)] = dict(rows[1:])
        else:
            entries.append(_entry(title, body))
    return entries, tables


def _entry(title: str, body: str) -> Entry:
    messages = [Message(*row) for row in re.findall(r"^- (.+?): `(.+)` \((.+)\)$", body, re.M)]
    fields = dict(re.findall(r"^\*\*(\w+)\.\*\* (.+?)(?=\n\n|\n?\Z)", body, re.M | re.S))
    rank = match[1] if (match := re.search(r"<!-- rank: (.*?) -->", body)) else "specific"
    complete = 0 < len(messages) == body.count("\n- ") and tuple(fields) == FIELDS
    if not complete or rank not in RANKS:
        raise Refusal(f'"{title}" in {PAGE}.md is not in the form that docs/writing.md describes.')
    return Entry(title, RANKS[rank], messages, fields)


def search_data(page: str) -> dict[str, Any]:
    entries, tables = read(page)
    names = tables.pop("which-library-is-it")
    return {
        "page": PAGE,
        "libraries": {name: re.findall(r"`(.+?)`", words) for name, words in names.items()},
        "settings": {
            anchor: {library: _html(setting) for library, setting in table.items()}
            for anchor, table in tables.items()
        },
        "entries": [
            {
                "title": entry.title,
                "url": f"{PAGE}.html#{nodes.make_id(entry.title)}",
                "rank": entry.rank,
                "messages": [[message.product, message.text] for message in entry.messages],
                "fields": {name: _html(text) for name, text in entry.fields.items()},
                "table": next((name for name in tables if f"(#{name})" in entry.fields["Fix"]), ""),
            }
            for entry in entries
        ],
    }


def _html(markdown: str) -> str:
    """One paragraph, with links that work from the search page."""

    def from_root(link: re.Match[str]) -> str:
        built = re.sub(r"\.(ipynb|md)(?=#|$)", ".html", link[1])
        return f'href="{urljoin(f"{PAGE}.html", built)}"'

    return re.sub(r'href="(.*?)"', from_root, MarkdownIt().renderInline(markdown))
