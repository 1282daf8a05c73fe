"""`poollab size`: print the advice as a report, as JSON or as one product's settings."""

import argparse
import sys
import textwrap

from poollab._errors import Refusal
from poollab.sizing import as_json, report, settings
from poollab.sizing.options import advice_for
from poollab.sizing.report import WIDTH


def run(options: argparse.Namespace) -> None:
    advice = advice_for(options)
    if options.json:
        print(as_json(advice))
    elif not options.settings:
        # The settings fill more than a screen, so end with what matters most.
        warned = " Read the warnings at the top." if advice.warnings else ""
        alone = " For one product's settings alone, add --settings PRODUCT." if advice.size else ""
        print(report(advice), textwrap.fill(f"{advice}{warned}{alone}", WIDTH), sep="\n\n")
    elif not advice.size:
        raise Refusal(f"{advice} Run without --settings to see what to do.")
    else:
        print(advice, *(f"Warning: {one}" for one in advice.warnings), sep="\n", file=sys.stderr)
        print(settings(advice)[options.settings])
