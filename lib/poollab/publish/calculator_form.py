"""The fields of the calculator's form, and its page with one worked example."""

import re
from typing import Any

from poollab.publish import calculator, pages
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


def add_form(page: str) -> str:
    """Outside the site, as in JupyterLab, the page shows what is between two comments instead."""
    answer = calculator.answer(EXAMPLE, [])
    form = pages.render("calculator.html", groups=GROUPS, example=EXAMPLE, answer=answer)
    raw = f"```{{raw}} html\n{form}\n```\n"
    return re.sub(r"(?s)<!-- form -->.*<!-- end of form -->", lambda _: raw, page)
