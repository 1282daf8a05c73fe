"""What the engineer on call may change, and the checking of a proposal."""

import difflib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from numbers import Real
from typing import Any

from poollab import _validate
from poollab.show import Table

MOST = {"pool_size": 1000, "min_size": 100, "max_waiting": 100_000, "retries": 5}
LONGEST = 300  # seconds. A timeout above this was probably meant in ms.


def _knob(default: Any, means: str) -> Any:
    return field(default=default, metadata={"means": means})


@dataclass(frozen=True)
class Settings:
    pool_size: int = _knob(4, "Connections in each instance's pool")
    min_size: int = _knob(2, "Opened as an instance starts; if it cannot, it exits")
    acquire_timeout: float = _knob(2.0, "Seconds that a request may wait for a connection")
    max_waiting: int | None = _knob(None, "The longest queue at each pool")
    retries: int = _knob(0, "Further tries by a caller who got an error or lost patience")
    statement_timeout: float | None = _knob(None, "Seconds, for every client of the database")
    idle_in_transaction_timeout: float | None = _knob(None, "Seconds, likewise")
    own_pool: tuple[tuple[str, int], ...] = _knob(
        (), "{page: size}: a pool for that page alone, in each instance"
    )
    switch_off: tuple[str, ...] = _knob((), "A page: refuse all its requests")
    add_index: tuple[str, ...] = _knob((), "A table: build any index that it lacks")
    release_in_finally: tuple[str, ...] = _knob((), "A page: return the connection after an error")
    call_outside: tuple[str, ...] = _knob((), "A page: call its service with no connection held")
    borrow_once: tuple[str, ...] = _knob((), "A page: run all its statements on one connection")

    def table(self) -> Table:
        rows = [
            [knob.name, _shown(getattr(self, knob.name)), knob.metadata["means"]]
            for knob in fields(self)
        ]
        return Table(["Setting", "Now", "Means"], rows)

    def changed(
        self, changes: Mapping[str, object], pages: Collection[str], tables: Collection[str]
    ) -> Settings:
        """A copy with the changes made. A mistake is refused by name."""
        checked = {name: _checked(name, value, pages, tables) for name, value in changes.items()}
        new = replace(self, **checked)
        if new.min_size > new.pool_size:
            raise ValueError(
                f"min_size ({new.min_size}) would be above pool_size ({new.pool_size}). "
                "Change both."
            )
        return new

    def steps_from(self, old: Settings) -> int:
        """How many changes that is. Each page or table that is named counts as one."""
        new = (value for name, value in vars(self).items() if value != getattr(old, name))
        return sum(len(value) if isinstance(value, tuple) else 1 for value in new)


NAMES = [knob.name for knob in fields(Settings)]


def _shown(value: object) -> object:
    return None if value == () else value


def _checked(name: str, value: object, pages: Collection[str], tables: Collection[str]) -> Any:
    require_one_of("setting", name, NAMES)
    value = _built_in(value)
    match name:
        case "max_waiting" | "statement_timeout" | "idle_in_transaction_timeout" if value is None:
            return None
        case "pool_size" | "min_size" | "max_waiting" | "retries":
            if _validate.count(name, value, least=int(name == "pool_size")) > MOST[name]:
                raise ValueError(f"{name} can be at most {MOST[name]:,} here, not {value}")
            return value
        case "acquire_timeout" | "statement_timeout" | "idle_in_transaction_timeout":
            if _validate.seconds(name, value, zero=name == "acquire_timeout") > LONGEST:
                raise ValueError(f"{name} is in seconds, and at most {LONGEST} here, not {value}")
            return value
        case "own_pool":
            if not isinstance(value, Mapping):
                raise TypeError(f'own_pool takes a dict such as {{"search": 2}}, not {value!r}')
            sizes = {
                require_one_of("page", page, pages): _validate.count(
                    f"The size of {page}'s own pool", _built_in(size)
                )
                for page, size in value.items()
            }
            return tuple(sorted(sizes.items()))
    what, known = ("table", tables) if name == "add_index" else ("page", pages)
    named = list(value) if isinstance(value, list | tuple | set) else [value]
    return tuple(sorted({require_one_of(what, one, known) for one in named}))


def _built_in(value: Any) -> Any:
    """Python's own value for NumPy's or a Decimal, and 6 for 6.0."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Decimal | Real) and not isinstance(value, int):
        return int(float(value)) if float(value).is_integer() else float(value)
    return value


def require_one_of(what: str, name: object, known: Collection[str]) -> str:
    if isinstance(name, str) and name in known:
        return name
    if what == "setting" and name in ("max_connections", "instances", "cores"):
        raise ValueError(f"In a case, {name} is fixed. Choose a name from `settings()`.")
    close = [one for one in known if str(name) in one.split()]  # "storm" is in two causes
    close = close or difflib.get_close_matches(str(name), known, 1)
    meant = " or ".join(map(repr, close))
    advice = f"Did you mean {meant}?" if close else f"Choose from {', '.join(known)}."
    raise ValueError(f"There is no {what} {name!r}. {advice}")
