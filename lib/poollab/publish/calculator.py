"""The Python side of the site's calculator. It gives a form's fields to `poollab size`."""

import argparse
import functools
import re
from html import escape
from typing import Any

from poollab._errors import Refusal
from poollab.show import Table
from poollab.sizing import Advice, Trace, TraceError, chart, options, read_trace, settings
from poollab.sizing.readers import text_files
from poollab.sizing.report import WAIT_COLUMNS, WAITS, sections, wait_rows
from poollab.timing import figure

SHARE_OF_THE_LIMITS = 0.1  # a browser has less memory than the command, and runs more slowly
_FOLDED = ("Assumed", "Alerts to set")


def answer(fields: dict[str, str], paths: list[str]) -> dict[str, Any]:
    """The advice as HTML and a chart, or else a problem and the field that it belongs beside."""
    parser = argparse.ArgumentParser(exit_on_error=False)
    options.add_options(parser)
    given = {name: text.strip() for name, text in fields.items() if text.strip()}
    arguments = [
        f"--{name}" if name == "trust-trace" else f"--{name}={text}" for name, text in given.items()
    ]
    try:
        advice = options.advice_for(parser.parse_args([*arguments, *paths]), _read)
    except argparse.ArgumentError as error:
        return {"problem": str(error), "field": str(error.argument_name).removeprefix("--")}
    except Refusal as error:
        about_a_file = paths and isinstance(error, TraceError)
        field = "files" if about_a_file else _field_named_in(str(error), fields, given)
        return {"problem": str(error), "field": field}
    return {"html": _html(advice), "figure": chart(advice).figure}


@functools.lru_cache(maxsize=1)
def _read(*paths: str, **layout: Any) -> Trace:
    """Remembered, so that typing in another field does not read the files again."""
    text_files.find(paths, [], SHARE_OF_THE_LIMITS)
    return read_trace(*paths, **layout)


def _field_named_in(message: str, fields: dict[str, str], given: dict[str, str]) -> str | None:
    """Of those that it names, one that is empty, or else the first."""
    words = re.findall(r"[a-z][a-z\d-]*", message.replace("_", "-"))
    named = [word for word in words if word in fields]
    return min(named, key=lambda name: name in given, default=None)


def _html(advice: Advice) -> str:
    parts = [f'<p class="poollab-verdict">{escape(repr(advice))}</p>', _facts(advice)]
    for heading, lines in sections(advice).items():
        listed = f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"
        if heading == WAITS:
            table = Table([*WAIT_COLUMNS, "This size is"], wait_rows(advice))._repr_html_()
            listed = f'<div class="poollab-plot"></div>{table}'
        if heading in _FOLDED:
            parts.append(f"<details><summary>{heading}</summary>{listed}</details>")
        else:
            parts.append(f"<h2>{escape(heading)}</h2>{listed}")
    if pasted := settings(advice):
        parts.append("<h2>Settings to paste</h2>")
        parts += [
            f'<details><summary>{product}</summary><button type="button">Copy</button>'
            f'<pre tabindex="0">{escape(text)}</pre></details>'
            for product, text in pasted.items()
        ]
    return "".join(parts)


def _facts(advice: Advice) -> str:
    size, limit = advice.size, advice.headroom_limit
    facts = {
        "Pool size" + (" behind a proxy" if size and advice.exceeded else ""): size or "none fits",
        "Minimum": advice.needed,
        "p99 wait": f"{figure(advice.waits[size].p99_ms, 2)} ms" if size else "–",
        "Limit that binds": limit.name if limit and not advice.exceeded else advice.binding_limit,
    }
    cells = (f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in facts.items())
    return f"<dl>{''.join(cells)}</dl>"
