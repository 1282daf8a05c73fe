"""SPOILERS: each kind of case, with its cause and its cure. Students, turn back here.

A kind is a function that spoils an ordinary day. `cure` is one answer that works, for the key and
the tests. Scoring never looks at it. `names` has a list for each cause, of every fair name for it.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

from poollab.oncall import changes
from poollab.oncall.causes import Claim
from poollab.oncall.situation import Page, Situation

READERS, WRITERS = ["details", "account"], ["renew", "pay"]


@dataclass(frozen=True)
class Fault:
    before: Situation
    after: Situation
    changes: list[str]  # those of the morning's changes that bear on it
    cause: str
    cure: dict[str, object]
    names: list[list[Claim]]

    @property
    def diagnosis(self) -> dict[str, str]:
        return dict(fair[0] for fair in self.names)


Kind = Callable[[Situation, random.Random], Fault]


def _popular(
    day: Situation, chance: random.Random, names: list[str] = READERS + WRITERS, **traits: object
) -> tuple[Situation, Page]:
    name = chance.choice(names)
    day = day.with_page(name, rate=chance.uniform(9, 10), **traits)
    return day, day.pages[name]


def _heavy_searches(day: Situation, load: float) -> Situation:
    return day.with_page("search", work=load / day.pages["search"].rate, patience=2.0)


# The four failures of lesson 16.


def lost_index(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance)
    return Fault(
        day,
        day.with_page(page.name, scan=chance.uniform(1.5, 2.5)),
        [changes.migration(page)],
        f"Exhaustion. The migration lost an index on {page.table}, so {page.name} wants more work "
        "than the cores can do. The sessions are active, and its hold grew far more than others'.",
        {"add_index": page.table},
        [[("lost index", page.table)]],
    )


def storm(day: Situation, chance: random.Random) -> Fault:
    day, _ = _popular(day, chance)
    size = chance.choice([10, 12, 15])
    day = replace(day, max_connections=70).with_settings(pool_size=size, min_size=size)
    instances = chance.randint(10, 13)
    share = day.budget // instances
    return Fault(
        day,
        # A crowd so large that lazy pools, if they are not also smaller, grow into the reserve.
        replace(day, instances=instances, crowd=100),
        [f"Fleet: grown from {day.instances} instances to {instances}"],
        f"A storm. {instances} instances each insist on {size} connections, against a limit of "
        f"{day.max_connections}. Those that are refused exit and try again: see the logins.",
        {"pool_size": share, "min_size": 1},
        [list(product(["connection storm", "pool too big"], ["pool_size", "min_size"]))],
    )


def open_transaction(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance, WRITERS, holds_during_call=True)
    return Fault(
        day,
        day.with_page(page.name, call_time=chance.uniform(3.5, 4.2)),
        [],
        f"Idle in transaction. {page.name} has always called the {page.service} service before it "
        "commits, and today that service is slow. None of the morning's changes is to blame.",
        {"call_outside": page.name},
        [[("idle in transaction", page.table), ("slow call", page.name)]],
    )


def leak(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance)
    day = day.with_page(page.name, not_found=chance.uniform(0.18, 0.25))
    return Fault(
        day,
        day.with_page(page.name, leaks=True),
        [changes.error_handling(page)],
        f"A leak. Since this morning, {page.name} keeps its connection after a NotFound. The pool "
        "calls those connections busy, while the database has had them idle for a long time.",
        {"release_in_finally": page.name},
        [[("leak", page.name)]],
    )


# Cases that look like one of those four, and are not.


def slow_call(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance, READERS, holds_during_call=True)
    return Fault(
        day,
        day.with_page(page.name, call_time=chance.uniform(3.8, 4.4)),
        [changes.error_handling(page)],
        f"{page.name} holds its connection while it calls the {page.service} service, which is "
        "slow today. It looks like a leak, but no session stays idle for longer than one call.",
        {"call_outside": page.name},
        [[("slow call", page.name)]],
    )


def nested_borrowing(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance)
    day = replace(day, crowded_page=page.name, crowd_times=(14.0, 26.0))
    day = day.with_settings(acquire_timeout=5.0)
    in_transaction = [("idle in transaction", page.table)] if page.writes else []
    return Fault(
        day,
        day.with_page(page.name, borrows_twice=True),
        [changes.auditing(page)],
        f"A nested checkout. {page.name} acquires a second connection for its audit row. In a "
        "crowd, each request holds one and waits for another, until the acquire timeout.",
        {"borrow_once": page.name},
        [[("nested checkout", page.name), *in_transaction]],
    )


def forgotten_session(day: Situation, chance: random.Random) -> Fault:
    day, page = _popular(day, chance, WRITERS)
    return Fault(
        day,
        replace(day, locked_table=page.table),
        [changes.migration(page)],
        f"Someone updated {page.table} in psql and never committed. The service's sessions are "
        "active, as in exhaustion, but they wait for locks and the cores have nothing to do.",
        {"idle_in_transaction_timeout": 3},
        [[("forgotten session", page.table), ("idle in transaction", page.table)]],
    )


def crawler(day: Situation, chance: random.Random) -> Fault:
    return Fault(
        day,
        day.with_page("export", rate=chance.uniform(8, 10)),
        [changes.migration(day.pages["export"]), changes.NEWSLETTER],
        "A crawler has found export, whose long queries crowd everyone else out of the pool. It "
        "looks like a lost index, but its rate grew far more than its hold.",
        {"own_pool": {"export": 4 // day.instances}},
        [[("more traffic", "export")]],
    )


def retry_storm(day: Situation, chance: random.Random) -> Fault:
    day = _heavy_searches(day, load=chance.uniform(3.6, 4.0))
    day = replace(day, crowd=chance.randint(70, 80), crowd_times=(12.0,))
    day = day.with_settings(acquire_timeout=10.0, retries=3)
    return Fault(
        day,
        day,
        [changes.migration(day.pages["search"]), changes.NEWSLETTER],
        "One crowd made a queue longer than the callers' patience. Their retries have kept it so "
        "ever since: far more is sent than before, and the work is for callers who have gone.",
        {"acquire_timeout": 1.0, "retries": 0},
        [list(product(["retry storm"], ["retries", "acquire_timeout", "max_waiting"]))],
    )


def pool_too_big(day: Situation, chance: random.Random) -> Fault:
    day = _heavy_searches(day, load=chance.uniform(3.0, 3.3))
    day = replace(day, max_connections=200, contention=0.08)
    day = replace(day, crowd=chance.randint(50, 55), crowd_times=(12.0,))
    size = chance.choice([120, 144, 180]) // day.instances
    return Fault(
        day,
        day.with_settings(pool_size=size),
        [changes.pool_size(day, size), changes.migration(day.pages["search"])],
        "The larger pools let a whole crowd into the database, far past its knee, and it never "
        "caught up. It looks like a lost index, but every page's hold time has grown.",
        {"pool_size": day.settings.pool_size, "acquire_timeout": 1.0},
        [[("pool too big", "pool_size")]],
    )


def pool_too_small(day: Situation, chance: random.Random) -> Fault:
    day = _heavy_searches(day, load=chance.uniform(3.5, 4.0))
    rate = day.pages["search"].rate * chance.uniform(3.3, 3.6)
    day = replace(day, cores=32, max_connections=41)
    return Fault(
        day,
        day.with_page("search", rate=rate),
        [changes.NEWSLETTER],
        "There are simply more searches than the pools can carry. It looks like exhaustion, but "
        "hold times are normal and the cores have headroom. Here a bigger pool is right.",
        {"pool_size": day.budget // day.instances},
        [[("pool too small", "pool_size"), ("more traffic", "search")]],
    )


# Two causes at once.


def lost_index_behind_leak(day: Situation, chance: random.Random) -> Fault:
    first = lost_index(day, chance)
    table = first.cure["add_index"]
    name = chance.choice([name for name in READERS + WRITERS if day.pages[name].table != table])
    return Fault(
        first.before.with_page(name, rate=4, not_found=0.4),
        first.after.with_page(name, rate=4, not_found=0.4, leaks=True),
        [*first.changes, changes.error_handling(day.pages[name])],
        f"Two things. The migration lost an index on {table}, and {name} leaks a connection at "
        "each NotFound. As the leak drains the pools, the slow statements fade from view.",
        first.cure | {"release_in_finally": name},
        [*first.names, [("leak", name)]],
    )


def slow_call_and_a_bad_remedy(day: Situation, chance: random.Random) -> Fault:
    first = chance.choice([slow_call, open_transaction])(day, chance)
    size = chance.choice([20, 25, 30])
    return replace(
        first,
        after=first.after.with_settings(pool_size=size),
        changes=[*first.changes, changes.pool_size(day, size)],
        cause=f"A slow service is called with a connection held, by {first.cure['call_outside']}. "
        f"Then someone raised the pools to {size}, which the database has no room for.",
        cure=first.cure | {"pool_size": day.settings.pool_size},
        names=[*first.names, [("pool too big", "pool_size"), ("connection storm", "pool_size")]],
    )


# A shift takes these groups in order, and shuffles within each.
GROUPS: list[list[Kind]] = [
    [lost_index, storm, open_transaction, leak],
    [
        slow_call,
        nested_borrowing,
        forgotten_session,
        crawler,
        retry_storm,
        pool_too_big,
        pool_too_small,
    ],
    [lost_index_behind_leak, slow_call_and_a_bad_remedy],
]
