"""The picture's vocabulary, as SVG. In a template, `{}` is the place of a number."""

import functools
from html import escape
from typing import Any

from poollab.show.looks import BLUE, GREY, MEANINGS, ORANGE, PINK

RADIUS = 11  # of a request, where there is room. A smaller one is scaled down.
SMALLEST_NUMBERED = 0.7  # the scale below which a number could not be read
OUTLINES = {
    "diamond": "M0-12 12 0 0 12-12 0z",
    "square": "M-9-9h18v18h-18z",
    "triangle-up": "M0-13 11 9h-22z",
    "hourglass": "M-10-10h20l-4 10 4 10h-20l4-10z",
    "x": "M0-7l5-4 6 6-3 5 3 5-6 6-5-4-5 4-6-6 3-5-3-5 6-6z",
}
STATE_WORDS = {
    "closed": "not open",
    "unused": "not used yet",  # whether it is open is not known
    "in use": "in use by {}",
    "shared": "shared by {} requests",
    "checking": "health check",
    "was broken": "broken, so closed",
}
LOOKS = MEANINGS | {"cancelled": MEANINGS["timed out"], "did not release": MEANINGS["failed"]}


def tag(name: str, inside: str = "", **attributes: Any) -> str:
    listed = "".join(
        f' {key.strip("_").replace("_", "-")}="'
        f'{f"{round(value, 1):g}" if isinstance(value, float) else escape(str(value))}"'
        for key, value in attributes.items()
    )
    return f"<{name}{listed}>{inside}</{name}>" if inside else f"<{name}{listed}/>"


def text(words: str, x: float = 0, y: float = 0, anchor: str = "start", **more: Any) -> str:
    place = {"x": x, "y": y, "text_anchor": anchor != "start" and anchor}
    return tag("text", escape(words), **{k: v for k, v in place.items() if v}, **more)


def box(x: float, y: float, width: float, height: float, **look: Any) -> str:
    return tag("rect", "", x=x, y=y, width=width, height=height, **{"rx": 8} | look)


def tinted(colour: str, strength: float = 0.2) -> dict[str, Any]:
    return {"fill": colour, "fill_opacity": str(strength), "stroke": colour}


@functools.cache
def request(meaning: str, other_kind: bool, retry: bool, digits: int) -> str:
    colour, symbol = LOOKS[meaning]
    if meaning in ("waiting", "in use", "served"):
        symbol = "diamond" if other_kind else "circle"
    solid = meaning == "in use"
    look = tinted(colour, 1 if solid else 0.06 if meaning == "waiting" else 0.3)
    if meaning == "waiting" and other_kind:  # it must stand out in a crowd of small circles
        look = tinted(colour, 0.55)
    if solid and other_kind:  # or it would merge with the blue end of its tube
        look |= {"stroke": "currentColor"}
    form: dict[str, Any] = {"r": 10} if symbol == "circle" else {"d": OUTLINES[symbol]}
    outline = tag("circle" if symbol == "circle" else "path", "", **form, stroke_width=2, **look)
    badge = tag("path", d="M4-11l8-5v10z", fill="currentColor") if retry else ""
    ink = {"fill": "#fff"} if solid else {}
    size = 11.5 if digits < 3 else 9
    number = text("{}", 0, size * 0.35, "middle", font_size=size, **ink) if digits < 4 else ""
    return outline + badge + number


def note(words: str) -> str:
    size = min(14, 760 / max(1, len(words)))  # so that a long one still fits
    return text(words.replace("{}", "{ }"), font_weight=700, font_size=size)


def ring(share_left: float) -> str:
    """The time that a request has left. The player shortens it."""
    return tag(
        "circle",
        r=13,
        fill="none",
        stroke="currentColor",
        stroke_width=1.5,
        stroke_dasharray=f"{82 * share_left:.0f} 99",
        transform="rotate(-90)",
    )


@functools.lru_cache(256)
def connection(state: str, length: float, height: float, named: bool) -> str:
    """A tube, or a small cell if it is not `named`. Its origin is the middle of its left end."""
    top, middle, r = -height / 2, length / 2, height / 2
    dashes = {"stroke_dasharray": f"{height / 4:.1f}"}
    looks: dict[str, dict[str, Any]] = {
        "closed": {
            "fill": "none",
            "stroke": GREY,
            "stroke_opacity": 0.5,
            "stroke_dasharray": "1 3",
        },
        "opening": {"fill": "none", "stroke": ORANGE, "stroke_width": 2, **dashes},
        "unused": {"fill": "none", "stroke": GREY, "stroke_opacity": 0.6},
        "idle": {"fill": "none", "stroke": GREY, "stroke_width": 1.5},
        "checking": tinted(GREY, 0.3) | {"stroke_width": 2, **dashes},
        "in use": tinted(BLUE, 0.2 if named else 0.55) | {"stroke_width": 2},
        "broken": {"fill": "none", "stroke": PINK, "stroke_width": 2},
        "was broken": {"fill": "none", "stroke": PINK, "stroke_dasharray": "1 3"},
        "leaked": tinted(PINK, 0.35) | {"stroke_width": 2},
    }
    round_ends = r if named else r / 2
    drawn = box(0, top, length, height, rx=round_ends, **looks[state.replace("shared", "in use")])
    at = r + 3 if named else middle
    if state in ("broken", "was broken"):
        cross = f"M{at - r * 0.6:.1f} {-r * 0.6:.1f}l{r * 1.2:.1f} {r * 1.2:.1f}"
        cross += f"m0 {-r * 1.2:.1f}l{-r * 1.2:.1f} {r * 1.2:.1f}"
        drawn += tag("path", d=cross, stroke=PINK, stroke_width=2.5)
    elif sign := {"checking": "?", "leaked": "!"}.get(state):
        drawn += text(sign, at, r * 0.55, "middle", font_size=height * 0.8, font_weight=700)
    if named:
        faint: dict[str, Any] = {"fill_opacity": 0.7} if state == "closed" else {}
        drawn += text(STATE_WORDS.get(state, state), 30, 4.5, font_size=13, **faint)
    return drawn


FOLLOWED = tag("circle", r=15, fill="none", stroke="currentColor", stroke_width=3)
