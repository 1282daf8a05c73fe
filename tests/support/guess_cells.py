"""Reads a guess cell, and says what is wrong with one. docs/writing.md gives the form."""

import itertools
import re
from typing import NamedTuple

_CELL = re.compile(
    r"(?P<quote>> \*\*Predict\.\*\* .*(?:\n>.*)*)\n\n"
    r"<details><summary>Answer</summary>\n\n(?P<answers>(?:.+\n)+)\n</details>\s*"
)
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})(?: to ({_NUMBER}))? ?([^\d\s.,+–-][^\d]*)?")


class Malformed(ValueError):
    pass


class Answer(NamedTuple):
    label: str
    right: bool
    reason: str
    bounds: tuple[float, float] | None = None


class Guess(NamedTuple):
    question: str
    answers: list[Answer]

    @property
    def right(self):
        return next(answer for answer in self.answers if answer.right)


def read_guess(source):
    cell = _CELL.fullmatch(source)
    _need(
        cell,
        "a guess is a quote that starts with '> **Predict.** ', a blank line, "
        "'<details><summary>Answer</summary>', a blank line, a list with no blank line in it, "
        "a blank line, '</details>', and nothing else",
    )
    quote = re.sub(r"^> ?", "", cell["quote"], flags=re.M)
    question, *choices = re.split(r"^\d\. ", quote, flags=re.M)
    _need(not re.search(r"^[-*] ", quote, re.M), "number the choices: 1., 2., 3.")
    if choices:
        _need(question.endswith("\n\n"), "put a line with only '>' before the choices")
        _need("\n\n" not in "".join(choices), "the choices come last, with no blank line in them")
        answers = _choices(choices, _items(r"\d\. ", cell["answers"]))
    else:
        answers = _ranges(_items("- ", cell["answers"]))
    _need(sum(each.right for each in answers) == 1, "exactly one answer starts with 'Right.'")
    return Guess(question.strip(), answers)


def _need(condition, message):
    if not condition:
        raise Malformed(message)


def _items(marker, text):
    before, *items = re.split(f"^{marker}", text, flags=re.M)
    _need(not before, "answers to choices are a numbered list, and those to a number a '- ' list")
    return [" ".join(item.split()) for item in items]


def _judged(text):
    found = re.fullmatch(r"(Right|No)\. (.+)", text)
    _need(found, f"{text[:40]!r} must be 'Right.' or 'No.', and then the reason")
    return found[1] == "Right", found[2]


def _choices(choices, items):
    _need(2 <= len(choices) <= 4, "give 2 to 4 choices")
    _need(len(items) == len(choices), f"{len(choices)} choices have {len(items)} reasons")
    pairs = zip(choices, items, strict=True)
    return [Answer(choice.strip(), *_judged(item)) for choice, item in pairs]


def _ranges(items):
    answers, units = [], set()
    for item in items:
        parts = re.fullmatch(r"\*\*(.+?)\*\* (.*)", item)
        found = parts and _RANGE.fullmatch(parts[1])
        _need(found, f"{item[:40]!r} must start like **6**, **240 ms** or **50 to 70 %**")
        low, high = (float(each.replace(",", "")) for each in (found[1], found[2] or found[1]))
        _need(low <= high, f"{parts[1]!r} must start with its lower end")
        units.add((found[3] or "").removesuffix("s") or found[3])
        answers.append(Answer(parts[1], *_judged(parts[2]), (low, high)))
    _need(len(answers) >= 2, "give at least one tempting wrong answer")
    _need(answers[0].right, "the 'Right.' answer comes first")
    _need(len(units) == 1, "every answer must have the same unit")
    for lower, higher in itertools.pairwise(sorted(answers, key=lambda each: each.bounds)):
        _need(lower.bounds[1] < higher.bounds[0], f"{lower.label!r} overlaps {higher.label!r}")
    return answers
