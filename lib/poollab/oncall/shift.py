"""Deal the cases. A name always gets the same ones, and meets every kind once in a shift."""

import random
import unicodedata
from dataclasses import dataclass

from poollab import _validate
from poollab.oncall import changes
from poollab.oncall.faults import GROUPS, Fault, Kind
from poollab.oncall.situation import Incident, ordinary_day

CASES = sum(map(len, GROUPS))


@dataclass(frozen=True, repr=False)
class Deal:
    fault: Fault
    incident: Incident
    changes: list[str]
    seed: str  # the same for two deals only if they are the same case


def deal(who: str | int, number: int) -> Deal:
    if _validate.count("The case's number", number) > CASES:
        raise ValueError(f"A shift has cases 1 to {CASES}. For more, use another name.")
    seed = _seed(who)
    shuffle = random.Random(f"shift {seed}").sample
    kinds = [kind for group in GROUPS for kind in shuffle(group, len(group))]
    return variant(kinds[number - 1], f"{seed} {number}")


def variant(kind: Kind, seed: str) -> Deal:
    chance = random.Random(f"case {seed}")
    fault = kind(ordinary_day(chance), chance)
    incident = Incident(fault.before, fault.after, chance.uniform(8, 11), chance.getrandbits(32))
    return Deal(fault, incident, changes.among_others(fault.changes, fault.after, chance), seed)


def _seed(who: str | int) -> str:
    """Letter case and spacing do not count, so a name need not be typed just as it is on a list."""
    if isinstance(who, bool) or not isinstance(who, str | int):
        raise TypeError(
            f'Give a name in quotes or a whole number, such as "Ada" or 7, not {who!r}.'
        )
    if seed := " ".join(unicodedata.normalize("NFKC", str(who)).casefold().split()):
        return seed
    raise ValueError('The name is empty. Give a name or a whole number, such as "Ada" or 7.')
