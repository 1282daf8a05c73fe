"""A Sphinx extension that puts the calculator's form on its page, with one worked example."""

import json
import re
from html import escape
from typing import Any

from poollab.publish import calculator
from poollab.sizing.readers.csv_file import UNITS
from poollab.sizing.readers.numbers_and_dates import DATE_ORDERS, MARKS

PAGE = "lessons/calculator"
EXAMPLE = {"rate": "200", "hold-ms": "20", "p99-wait-ms": "10"}
# Each field is an option of `poollab size`: its label, and what it is when left empty.
GROUPS: dict[str, dict[str, tuple[str, Any]]] = {
    "Traffic in one pool": {
        "rate": ("Checkouts a second", ""),
        "hold-ms": ("Mean hold time (ms)", ""),
        "p99-wait-ms": ("Target p99 wait (ms)", "10"),
    },
    "Your service and its database (optional)": {
        "instances": ("Instances", "1, or as recorded"),
        "processes": ("Processes in each", "1, or as recorded"),
        "max-connections": ("Database’s connection limit", "not checked"),
    },
    "More limits": {
        "threads": ("Threads in each process", "not checked"),
        "overflow": ("Overflow in each pool", "0"),
        "deploy-overlap": ("Extra instances in a deploy", "0"),
        "reserve": ("Connections kept in reserve", "3"),
        "cores": ("Database’s CPU cores", "not checked"),
        "active-share": ("Active share of a hold time", "1"),
        "growth": ("Growth factor", "1"),
    },
    "How to read the file": {
        "start-column": ("Column of starts", "start"),
        "hold-column": ("Column of hold times", "hold_ms"),
        "end-column": ("Or column of ends", "end"),
        "start-unit": ("Unit of starts", UNITS),
        "hold-unit": ("Unit of hold times", UNITS),
        "decimal": ("Decimal mark", MARKS),
        "date-order": ("Order in dates", DATE_ORDERS),
        "trust-trace": ("Use a refused trace anyway", False),
    },
}
_FILES = (
    '<div class="poollab-drop"><label>Or drop a trace here, or choose its files. It never leaves '
    'your browser. <input type="file" name="files" multiple aria-describedby="error-files"></label>'
    '<p class="poollab-chosen" hidden><span></span> <button type="button">Remove</button></p>'
    '<p class="poollab-problem" id="error-files" role="alert"></p></div>'
)


def setup(app: Any) -> dict[str, Any]:
    app.connect("source-read", _add_form)
    app.connect("html-page-context", _add_script)
    return {"parallel_read_safe": True}


def _add_form(_: Any, page: str, source: list[str]) -> None:
    # Outside the site, as in JupyterLab, the page shows what is between these two comments.
    if page == PAGE:
        place = r"(?s)<!-- form -->.*<!-- end of form -->"
        raw = "".join(f"{line}\n" for line in ("```{raw} html", _calculator(), "```"))
        source[0] = re.sub(place, lambda _: raw, source[0])


def _add_script(app: Any, page: str, *_: Any) -> None:
    if page == PAGE:
        app.add_js_file("poollab/calculator.js", type="module")
        app.add_css_file("poollab/calculator.css")


def _calculator() -> str:
    traffic, fleet, *folded = (
        (title, f'<div class="poollab-fields">{"".join(map(_field, fields.items()))}</div>')
        for title, fields in GROUPS.items()
    )
    shown = "<fieldset><legend>{}</legend>{}{}</fieldset>"
    fold = "<details><summary>{}</summary>{}</details>"
    example = calculator.answer(EXAMPLE, [])
    figure = json.dumps(example["figure"]).replace("<", "\\u003c")
    return (
        '<div class="poollab-calculator"><form autocomplete="off">'
        f"{shown.format(*traffic, _FILES)}{shown.format(*fleet, '')}"
        f"{''.join(fold.format(*group) for group in folded)}</form>"
        '<p class="poollab-status" role="status">The calculator needs JavaScript.</p>'
        f'<div class="poollab-advice">{example["html"]}</div>'
        f'<script type="application/json">{figure}</script></div>'
    )


def _field(field: tuple[str, tuple[str, Any]]) -> str:
    name, (label, empty) = field
    named = f'name="{name}" aria-describedby="error-{name}"'
    if empty is False:
        control = f'<input type="checkbox" {named}>'
    elif isinstance(empty, str):
        keys = "text" if name.endswith("column") else "decimal"
        value = EXAMPLE.get(name, "")
        control = f'<input {named} inputmode="{keys}" value="{value}" placeholder="{empty}">'
    else:
        choices = "".join(f"<option>{choice}</option>" for choice in empty)
        control = f'<select {named}><option value="">from the file</option>{choices}</select>'
    return (
        f"<div><label><span>{escape(label)} <small>--{name}</small></span>{control}</label>"
        f'<p class="poollab-problem" id="error-{name}" role="alert"></p></div>'
    )
