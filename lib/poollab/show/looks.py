"""What each colour and shape means, in the picture of the pool and in every chart."""

import re
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

# Visible on white and on near-black. Colour blindness merges some, so a shape goes with each.
BLUE, ORANGE, GREEN, PINK, GOLD, GREY = (
    "#2179b5",
    "#d55e00",
    "#009e73",
    "#c2639b",
    "#b58900",
    "#808080",
)


class Look(NamedTuple):
    colour: str
    symbol: str  # as plotly names it


MEANINGS = {
    "waiting": Look(ORANGE, "circle-open"),
    "in use": Look(BLUE, "circle"),
    "idle": Look(GREY, "circle-open"),
    "served": Look(GREEN, "circle"),
    "timed out": Look(PINK, "x"),
    "too late": Look(PINK, "hourglass"),
    "rejected": Look(GOLD, "square"),
    "failed": Look(PINK, "triangle-up"),
}

# The other names under which a chart's series has each meaning. The whole name must match.
SYNONYMS = {
    "waiting": r"((mean|median|p\d+) )?waits?|queued?|waiting in the pool",
    "in use": r"busy|checked out|connection \d+|in the database",
    "idle": "idle sessions",
    "served": "goodput|answered( in time)?",
    "timed out": "timeouts",
    "too late": "late|for nobody",
    "rejected": "refused|shed|thrown out",
    "failed": "errors|dropped|failed[ _]connects",
}

# For a series with none of those meanings: purple, turquoise, tan, olive and magenta.
# These differ from each other with any kind of colour blindness.
COLOURS = ("#8060d8", "#00a0be", "#be8264", "#467800", "#c80a78")

# The shapes that tell series apart without colour, and those that belong to a meaning.
SHAPES = {
    "dash": ("solid", "dash", "dashdot", "dot", "longdash", "longdashdot"),
    "symbol": ("diamond", "triangle-down", "star", "cross", "diamond-open", "square-open"),
    "pattern": ("", "x", ".", "+", "-", "|", "\\"),
}
OWN_SHAPES: dict[str, dict[str, str]] = {
    "dash": {},
    "symbol": {meaning: look.symbol for meaning, look in MEANINGS.items()},
    "pattern": {"waiting": "/", "in use": "", "served": ""},
}


class Style(NamedTuple):
    colour: str
    shape: str  # a dash, a symbol or a pattern


def meaning_of(name: str) -> str | None:
    for meaning, synonyms in SYNONYMS.items():
        if re.fullmatch(f"{meaning}|{synonyms}", name, re.IGNORECASE):
            return meaning
    return None


def styles(series: Sequence[tuple[str, str]]) -> list[Style]:
    """A style for each series of one chart, from its name and the key in SHAPES that it uses.

    A meaning always has its colour. Its shape goes to the first series that claims it, because
    two series must differ by more than colour.
    """
    meanings = [meaning_of(str(name)) for name, _ in series]
    owners: dict[tuple[str, str], int] = {}
    for turn, (meaning, (_, key)) in enumerate(zip(meanings, series, strict=True)):
        if meaning in OWN_SHAPES[key]:
            owners.setdefault((key, OWN_SHAPES[key][meaning]), turn)
    owned = {turn: shape for (_, shape), turn in owners.items()}
    free = {key: cycle([s for s in SHAPES[key] if (key, s) not in owners]) for key in SHAPES}
    colours = cycle(COLOURS)
    return [
        Style(
            MEANINGS[meaning].colour if meaning else next(colours),
            owned[turn] if turn in owned else next(free[key]),
        )
        for turn, (meaning, (_, key)) in enumerate(zip(meanings, series, strict=True))
    ]
