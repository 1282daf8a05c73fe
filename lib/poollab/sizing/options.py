"""The options of `poollab size`. The site's calculator has a field for each."""

import argparse
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from poollab import _validate
from poollab._errors import Refusal
from poollab.sizing import Advice, Fleet, Limits, Trace, advise, read_trace
from poollab.sizing.advice.procedure import USUAL_TARGET_MS
from poollab.sizing.readers.csv_file import UNITS, Layout
from poollab.sizing.readers.numbers_and_dates import DATE_ORDERS, MARKS
from poollab.sizing.settings import products


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find the pool size that meets a target, with headroom, and its settings."
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="the recorder's folder, a CSV with start and hold_ms, or pgbench's logs; - for a pipe",
    )
    add(
        "--p99-wait-ms", type=_number, metavar="MS", help=f"the target; default {USUAL_TARGET_MS:g}"
    )
    add("--trust-trace", action="store_true", help="advise even on what looks like a closed loop")

    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print JSON")
    add(
        "--settings",
        type=_product,
        choices=products(),
        metavar="PRODUCT",
        help=f"print only the settings for one of: {', '.join(products())}",
    )

    add = parser.add_argument_group("with no trace").add_argument
    add("--rate", type=_number, metavar="N", help="checkouts a second, in one pool")
    add("--hold-ms", type=_number, metavar="MS", help="their mean hold time")

    add = parser.add_argument_group("the fleet").add_argument
    add("--instances", type=_count, metavar="N", help="default: as recorded, or 1")
    add(
        "--processes",
        type=_count,
        metavar="N",
        help="in each instance, a pool each; the same default",
    )
    add("--threads", type=_count, metavar="N", help="in each process; leave out for async code")
    add("--overflow", type=_count, metavar="N", help="that a pool may open beyond its size")
    add("--deploy-overlap", type=_count, metavar="N", help="extra instances during a deploy")
    add("--growth", type=_number, metavar="FACTOR", help="of fleet and traffic: 1.5 adds 50%%")

    add = parser.add_argument_group("the database; what is not given is not checked").add_argument
    add("--max-connections", type=_count, metavar="N", help="the server's limit")
    add("--reserve", type=_count, metavar="N", help="of those, kept for other uses; at least 3")
    add("--cores", type=_count, metavar="N", help="the server's physical cores")
    add("--active-share", type=_number, metavar="SHARE", help="of a hold spent there; default 1")

    add = parser.add_argument_group("other kinds of CSV").add_argument
    add("--start-column", metavar="NAME", help="when the caller asked; default start")
    add("--hold-column", metavar="NAME", help="default hold_ms")
    add("--end-column", metavar="NAME", help="in place of a hold time; default end")
    add("--start-unit", choices=UNITS, help="if it is a number; default s")
    add("--hold-unit", choices=UNITS, help="needed unless the column's name ends in ms")
    add("--decimal", choices=MARKS, help="if the file leaves it in doubt")
    add("--date-order", choices=DATE_ORDERS, help="if the file leaves it in doubt")


def advice_for(options: argparse.Namespace, read: Callable[..., Trace] = read_trace) -> Advice:
    """Each option is named after the argument that it sets."""
    try:
        Fleet(**_given(options, Fleet))  # a bad option is refused before a long file is read
        limits, trace = Limits(**_given(options, Limits)), _trace(options, read)
        return advise(
            trace,
            p99_wait_ms=options.p99_wait_ms,
            fleet=Fleet(**trace.remarks.fleet | _given(options, Fleet)),
            limits=limits,
            trust_trace=options.trust_trace,
        )
    except (TypeError, ValueError) as error:
        raise Refusal(error) from None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        wanted = "a number such as 1200 or 2.5, with no comma or unit"
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text[:60]!r}") from None


def _count(text: str) -> int:
    if not re.fullmatch(r"\s*[-+]?\d{1,9}\s*", text):
        wanted = "a whole number such as 12, with at most 9 digits"
        raise argparse.ArgumentTypeError(f"must be {wanted}, not {text[:60]!r}")
    return int(text)


def _product(name: str) -> str:
    return next((product for product in products() if product.lower() == name.lower()), name)


def _given(options: argparse.Namespace, kind: type[Fleet | Limits | Layout]) -> dict[str, Any]:
    values = {field.name: getattr(options, field.name) for field in fields(kind)}
    return {name: value for name, value in values.items() if value is not None}


def _trace(options: argparse.Namespace, read: Callable[..., Trace]) -> Trace:
    means = (options.rate, options.hold_ms)
    if options.files and means == (None, None):
        return read(*options.files, **_given(options, Layout))
    if not options.files and None not in means:
        hold_ms = _validate.amount("hold_ms", options.hold_ms, zero=False)
        return Trace.steady(rate=options.rate, hold=hold_ms / 1000)
    raise Refusal("Give either a trace's file, or both --rate and --hold-ms.")
