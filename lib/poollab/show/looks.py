"""What each colour and shape means, in the picture of the pool and in every chart."""

from typing import NamedTuple

# Told apart with any kind of colour blindness, and visible on white and on near-black.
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
