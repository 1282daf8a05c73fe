"""Quizzes that need no kernel and no script: each answer unfolds to say whether it is right."""

import re
import tomllib
from dataclasses import dataclass
from html import escape
from importlib import resources
from typing import Any


@dataclass(frozen=True, repr=False)
class Quiz:
    questions: list[dict[str, Any]]

    def __repr__(self) -> str:
        lines = []
        for number, question in enumerate(self.questions, 1):
            lines.append(f"{number}. {question['ask']}")
            lines += [f"   - {answer['text']}" for answer in question["answers"]]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = []
        for number, question in enumerate(self.questions, 1):
            parts.append(f"<p><strong>{number}.</strong> {_html(question['ask'])}</p>")
            parts += map(_answer, question["answers"])
        return f'<div class="poollab-quiz mathjax_ignore">{"".join(parts)}</div>'


def quiz(name: str) -> Quiz:
    """The quiz in data/quizzes/NAME.toml."""
    folder = resources.files("poollab_data") / "quizzes"
    known = {file.name.removesuffix(".toml"): file for file in folder.iterdir()}
    if name not in known:
        raise ValueError(f"There is no quiz {name!r}. There are: {', '.join(sorted(known))}")
    return Quiz(tomllib.loads(known[name].read_text(encoding="utf-8"))["questions"])


def _answer(answer: dict[str, Any]) -> str:
    style, verdict = ("right", "✓ Right.") if answer.get("right") else ("wrong", "✗ No.")
    return (
        f"<details><summary>{_html(answer['text'])}</summary>"
        f'<p class="poollab-{style}"><strong>{verdict}</strong> {_html(answer["why"])}</p>'
        "</details>"
    )


def _html(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
