"""The causes that a student can name. The list is the same for every case."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from poollab.oncall.settings import NAMES, require_one_of
from poollab.oncall.situation import Page
from poollab.show import Table

Claim = tuple[str, str]  # a cause, and where it is
MOST = 2  # causes in one case
FORM = 'cause={"NAME": "WHERE"}'


class Cause(NamedTuple):
    where: str  # "page", "table" or "setting"
    means: str
    predicts: str  # what the evidence shows if, and only if, this is the cause


CAUSES = {
    "lost index": Cause(
        "table",
        "A statement needs far more CPU than before: the exhaustion of lesson 16",
        "`log()` would show slow statements on {table} only since the trouble began, `dashboard()` "
        "busy cores, and `pages()` that the hold time of {page} alone grew many times over",
    ),
    "connection storm": Cause(
        "setting",
        "The instances ask for more connections than the database allows",
        "`dashboard()` would show refused logins, and {setting} would be what makes the instances "
        "ask for so many connections",
    ),
    "idle in transaction": Cause(
        "table",
        "A transaction stays open while its client does something else",
        "`activity()` would show sessions in that state, with a latest statement on {table}",
    ),
    "leak": Cause(
        "page",
        "Some connections are never released",
        "`activity()` would show sessions that have been idle for most of the incident, with a "
        "latest statement on {table}, while `dashboard()` shows the pools as busy",
    ),
    "slow call": Cause(
        "page",
        "A page holds its connection while it waits for another service",
        "`log()` would show slow calls from {page}, and `pages()` a hold time as long as one call",
    ),
    "nested checkout": Cause(
        "page",
        "A page holds one connection while it waits for another, until the acquire timeout",
        "`pages()` would show that the hold time of {page} grew to about the acquire timeout, "
        "with no slow call in `log()` and no lasting rise in the cores' work in `dashboard()`",
    ),
    "forgotten session": Cause(
        "table",
        "A client that is not the service holds locks",
        "`activity()` would show a client that is not the service, with a latest statement on "
        "{table}, and other sessions that wait for a lock",
    ),
    "more traffic": Cause(
        "page",
        "A page has far more callers than before, and not only for a moment",
        "`pages()` would show that {page} has far more callers than before",
    ),
    "retry storm": Cause(
        "setting",
        "Retries keep the service overloaded after a crowd has gone",
        "`dashboard()` would show far more requests sent than `pages()` has callers, and {setting} "
        "would be what lets the retries or their queue grow",
    ),
    "pool too big": Cause(
        "setting",
        "The pools allow more connections than the database can accept, or use well",
        "{setting} would be what lets the pools grow past the limit in `objectives()`, or until "
        "`dashboard()` shows several times more active sessions than there are cores",
    ),
    "pool too small": Cause(
        "setting",
        "The database could do more work than the pools let through",
        "{setting} would be what keeps the pools full, while `dashboard()` shows active sessions "
        "and cores with headroom, and `pages()` the usual hold times",
    ),
}


def table() -> Table:
    rows = [[name, f"a {cause.where}", cause.means] for name, cause in CAUSES.items()]
    return Table(["Cause", "Where", "Means"], rows)


def claims(diagnosis: object, pages: Collection[Page]) -> frozenset[Claim]:
    """What a student's dict says. A mistake is refused by name."""
    if not isinstance(diagnosis, Mapping):
        raise TypeError(
            f"Give the cause as a dict that says what and where, {FORM}, not {diagnosis!r}. "
            "`causes()` lists the names."
        )
    if len(diagnosis) > MOST:
        raise ValueError(f"A case has at most {MOST} causes, but you named {len(diagnosis)}.")
    return frozenset(_claim(_tidy(name), _tidy(place), pages) for name, place in diagnosis.items())


def objection(claim: Claim, pages: Collection[Page]) -> str:
    """What a wrong claim predicts. It is not told the true cause, so it cannot give that away."""
    name, place = claim
    page = _page_of(place, pages)
    words = {"page": page.name, "table": page.table} if page else {"setting": place}
    predicts = CAUSES[name].predicts.format(**{key: f"`{word}`" for key, word in words.items()})
    return f'The evidence does not fit "{name}" at `{place}`. If it did, {predicts}.'


def _claim(name: object, place: object, pages: Collection[Page]) -> Claim:
    cause = require_one_of("cause", name, CAUSES)
    where = CAUSES[cause].where
    known = NAMES
    if where != "setting":
        places = {page: page.table if where == "table" else page.name for page in pages}
        known = list(places.values())
        if page := _page_of(place, pages):
            place = places[page]
    elif isinstance(place, str):
        place = place.replace(" ", "_")
    try:
        return cause, require_one_of(where, place, known)
    except ValueError as mistake:
        raise ValueError(f'For "{cause}", say which {where}. {mistake}') from None


def _page_of(place: object, pages: Collection[Page]) -> Page | None:
    """Each page has its own table and service, so any of the three names the same place."""
    named = (page for page in pages if place in (page.name, page.table, page.service))
    return next(named, None) if isinstance(place, str) else None


def _tidy(word: object) -> object:
    return " ".join(re.findall(r"[^\s_-]+", word.casefold())) if isinstance(word, str) else word
