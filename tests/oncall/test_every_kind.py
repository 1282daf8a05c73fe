"""Over many variants of each kind of case: the cure passes, and the blunt remedies do not.

After changing a fault, try more: `ONCALL_VARIANTS=100 pytest tests/oncall`.
"""

import functools
import os

import pytest

from poollab.oncall import Case, faults
from poollab.oncall.scoring import MOST_CHANGES
from poollab.oncall.shift import variant

VARIANTS = int(os.environ.get("ONCALL_VARIANTS", "8"))
KINDS = [kind for group in faults.GROUPS for kind in group]
PAGES = ["search", "details", "account", "renew", "pay", "export"]
TABLES = ["book", "edition", "member", "loan", "fine", "history"]
EVERY_MEND = {
    "add_index": TABLES,
    "release_in_finally": PAGES,
    "call_outside": PAGES,
    "borrow_once": PAGES,
}
BLUNT = {
    "a huge pool": {"pool_size": 500},
    "rejecting everything": {"switch_off": PAGES},
    "every knob": EVERY_MEND
    | {
        "pool_size": 100,
        "min_size": 5,
        "acquire_timeout": 0.1,
        "max_waiting": 50,
        "retries": 1,
        "statement_timeout": 0.5,
        "idle_in_transaction_timeout": 0.5,
        "own_pool": {"export": 10},
        "switch_off": "export",
    },
}

every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


@functools.cache
def cases(kind):
    deals = [variant(kind, f"{kind.__name__} {seed}") for seed in range(VARIANTS)]
    return [(dealt, Case(dealt)) for dealt in deals]


@every_kind
def test_doing_nothing_misses_an_objective(kind):
    assert all(case.missed for _, case in cases(kind))
    assert cases(kind)[0][1].replay().recovery == 0


@every_kind
def test_the_answer_in_the_key_solves_the_case(kind):
    for dealt, case in cases(kind):
        result = case.replay(cause=dealt.fault.diagnosis, **dealt.fault.cure)
        assert result.solved, result


@every_kind
@pytest.mark.parametrize("remedy", BLUNT)
def test_a_blunt_remedy_fails_in_the_replay_itself(kind, remedy):
    for _, case in cases(kind):
        result = case.replay(**BLUNT[remedy])
        assert result.missed and result.recovery < 100


@every_kind
def test_refusing_whoever_would_have_to_queue_fails_too(kind):
    assert cases(kind)[0][1].replay(pool_size=1, min_size=1, max_waiting=0).missed


@every_kind
def test_the_cure_hidden_among_every_harmless_change_scores_nothing(kind):
    dealt, _ = cases(kind)[0]
    result = Case(dealt).replay(cause=dealt.fault.diagnosis, **dealt.fault.cure | EVERY_MEND)
    assert not result.missed and not result.solved
    assert result.score == 0
    assert f"at most {MOST_CHANGES}" in result.verdict


@pytest.mark.parametrize("kind", faults.GROUPS[-1], ids=lambda kind: kind.__name__)
def test_of_two_causes_it_is_not_enough_to_cure_one(kind):
    for dealt, case in cases(kind):
        for name, value in dealt.fault.cure.items():
            assert case.replay(**{name: value}).missed


@every_kind
def test_what_the_student_is_shown_does_not_give_the_answer(kind):
    for dealt, case in cases(kind):
        views = [case.dashboard, case.activity, case.log, case.pages, case.changes, case.settings]
        shown = "\n".join([repr(case), *(repr(view()) for view in views)])
        assert dealt.fault.cause not in shown
        assert kind.__name__ not in shown
        assert len(set(dealt.changes)) == 5


@pytest.mark.parametrize(
    ("kind", "view", "clue"),
    [
        (faults.lost_index, Case.log, "slow statement"),
        (faults.storm, Case.log, "exited while starting"),
        (faults.open_transaction, Case.activity, "idle in transaction"),
        (faults.slow_call, Case.log, "slow call"),
        (faults.forgotten_session, Case.activity, "psql"),
        (faults.slow_call_and_a_bad_remedy, Case.changes, "pool_size from"),
    ],
)
def test_the_clue_is_in_the_evidence_of_every_variant(kind, view, clue):
    assert all(clue in repr(view(case)) for _, case in cases(kind))


def test_only_age_tells_a_leaked_session_from_one_held_through_a_slow_call():
    def oldest_idle(case):
        return max(float(row[2]) for row in case.activity().rows if row[1] == "idle")

    assert all(oldest_idle(case) > 20 for _, case in cases(faults.leak))
    assert all(oldest_idle(case) < 5 for _, case in cases(faults.slow_call))


def test_a_cure_that_is_not_in_the_key_passes_too():
    for dealt, case in cases(faults.retry_storm):
        assert "max_waiting" not in dealt.fault.cure
        longest = dealt.incident.after.settings.pool_size * 2
        assert case.replay(cause={"retry storm": "max_waiting"}, max_waiting=longest).solved


def test_the_right_mend_on_the_wrong_page_does_nothing():
    dealt, case = cases(faults.leak)[0]
    innocent = [page for page in PAGES if page != dealt.fault.cure["release_in_finally"]]
    assert case.replay(release_in_finally=innocent[:3]).recovery < 10


def test_lazy_pools_end_a_storm_but_only_a_cap_keeps_the_reserve():
    for _, case in cases(faults.storm):
        assert list(case.replay(min_size=1).missed) == ["connections"]
