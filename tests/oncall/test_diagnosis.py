"""Reading the evidence passes every kind of case. Trying one thing after another does not."""

import os
import re
from itertools import product

import pytest

from poollab.oncall import Case, faults, open_case, scoring
from poollab.oncall.causes import CAUSES
from poollab.oncall.settings import NAMES
from poollab.oncall.shift import deal, variant
from poollab.practice import lesson18

VARIANTS = int(os.environ.get("ONCALL_VARIANTS", "4"))
KINDS = [kind for group in faults.GROUPS for kind in group]
PAGES = ["search", "details", "account", "renew", "pay", "export"]
TABLES = ["book", "edition", "member", "loan", "fine", "history"]
PLACES = {"page": PAGES, "table": TABLES, "setting": NAMES}
EVERY_CLAIM = [(name, place) for name, cause in CAUSES.items() for place in PLACES[cause.where]]
EVERY_CHANGE = [
    *({"add_index": table} for table in TABLES),
    *(
        {fix: page}
        for fix in ("release_in_finally", "call_outside", "borrow_once")
        for page in PAGES
    ),
    *({"own_pool": {page: 1}} for page in PAGES),
    *({"pool_size": size, "min_size": 1} for size in (3, 5, 9, 12, 18)),
    {"acquire_timeout": 1, "retries": 0},
    {"idle_in_transaction_timeout": 3},
]

every_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def numbers(text):
    return [float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*\.?\d*", text)]


def fitting(case):
    """Each claim whose prediction comes true, from nothing but the text that a student sees."""
    instances, size, cores, _ = numbers(repr(case))
    _, _, sent, busy, _, active, cpu = numbers(case.dashboard().says)
    readings = [[float(cell) for cell in row] for row in case.dashboard().table.rows]
    cores_busy = sum(row[9] for row in readings[11:16]) / 5 > 45
    timeout = float(case.settings().rows[2][1])
    log, sessions = repr(case.log()), case.activity().rows
    rates = {row[0]: numbers(row[3]) for row in case.pages().rows}
    holds = {row[0]: numbers(row[4]) for row in case.pages().rows}
    grown = {page: hold[1] / hold[0] for page, hold in holds.items() if len(hold) == 2}
    leapt = [page for page, factor in grown.items() if factor > 20]

    for page, table in zip(PAGES, TABLES, strict=True):
        on_table = [row for row in sessions if table in row[4].split()]
        old = any(row[1] == "idle" and float(row[2]) > 15 for row in on_table)
        newly_slow = table != "history" and re.search(f"slow statement: .* {table} ", log)
        signs = {
            ("lost index", table): newly_slow and cores_busy and leapt == [page] * (page in grown),
            ("idle in transaction", table): any("transaction" in row[1] for row in on_table),
            ("leak", page): old and busy > 0.9 * instances * size,
            ("slow call", page): f"{page} | slow call" in log and page in leapt,
            ("nested checkout", page): page in leapt
            and holds[page][1] > 900 * timeout
            and not (cores_busy or "slow call" in log),
            ("forgotten session", table): any(row[3] != "service" for row in on_table),
            ("more traffic", page): rates[page][1] > 2 * rates[page][0],
        }
        yield from (claim for claim, seen in signs.items() if seen)
    at_fault = ["pool_size", "min_size"] if "exited while starting" in log else ["pool_size"]
    if any(row[11] for row in readings):
        yield from product(["connection storm"], at_fault)
    if instances * size > budget(case) or active > 3 * cores:
        yield from product(["pool too big"], at_fault)
    if sent > 2 * sum(rate[1] for rate in rates.values()):
        yield from product(["retry storm"], ["retries", "acquire_timeout", "max_waiting"])
    if active > 0.9 * instances * size and 20 < cpu < 70:
        yield ("pool too small", "pool_size")


def budget(case):
    return int(numbers(case.objectives().rows[-1][1])[0])


def honest(case):
    """Name what fits, contain it, then add one change at a time until the case is solved."""
    cause = dict(fitting(case))
    refused = "connection storm" in cause
    for other_name in ("connection storm", "idle in transaction"):
        if len(cause) > 2:
            del cause[other_name]
    instances, _, cores, _ = map(int, numbers(repr(case)))
    share = budget(case) // instances
    at_knee = min(share, 2 * cores // instances)
    changes = {}
    case.replay(switch_off="export")
    for name, place in cause.items():
        steps = {
            "lost index": [{"add_index": place}],
            "leak": [{"release_in_finally": place}],
            "slow call": [{"call_outside": place}],
            "nested checkout": [{"borrow_once": place}],
            "forgotten session": [{"idle_in_transaction_timeout": 3}],
            "more traffic": [{"own_pool": {place: 1}}] * ("pool too small" not in cause),
            "retry storm": [{"retries": 0}, {"acquire_timeout": 0.5}],
            "pool too big": [{"min_size": 1}, {"pool_size": max(at_knee, min(share, 5))}],
            "pool too small": [{"pool_size": share}],
        }.get(name, [])
        if name == "pool too big" and not refused:
            steps = [{"pool_size": at_knee}, {"acquire_timeout": 0.5}]
        for step in steps:
            changes |= step
            if (result := case.replay(cause=cause, **changes)).solved:
                return result
    return result


def brute_force(case):
    """Keep each change that helps until the objectives are met, then try each cause."""
    kept, best = {}, 0
    for change in EVERY_CHANGE:
        result = case.replay(**kept | change)
        if result.recovery == 100 or result.recovery > best + 30:
            kept, best = kept | change, result.recovery
        if best == 100:
            break
    found = {}
    for name, place in EVERY_CLAIM if best == 100 else []:
        result = case.replay(cause=found | {name: place}, **kept)
        if result.solved:
            break
        if "That is one cause" in result.verdict and not found:
            found = {name: place}
    return result


@every_kind
def test_the_names_that_are_accepted_are_just_those_that_the_evidence_fits(kind):
    for seed in range(VARIANTS):
        dealt = variant(kind, f"{kind.__name__} {seed}")
        assert set(fitting(Case(dealt))) == set().union(*dealt.fault.names), seed


@every_kind
def test_a_student_who_reads_the_evidence_scores_100(kind):
    for seed in range(max(1, VARIANTS // 4)):
        result = honest(Case(variant(kind, f"honest {seed}")))
        assert result.passed and result.score == 100, (seed, result.verdict)


@pytest.mark.parametrize("kind", [faults.lost_index, faults.leak], ids=lambda kind: kind.__name__)
def test_a_loop_over_changes_and_then_causes_solves_a_case_but_does_not_pass(kind):
    result = brute_force(Case(variant(kind, "loop")))
    assert result.solved and not result.passed
    assert result.score < scoring.PASS_MARK


@pytest.fixture
def leak():
    """A new case, with its right cause and its cure."""
    dealt = variant(faults.leak, "leak")
    return Case(dealt), dealt.fault.diagnosis, dealt.fault.cure


def test_a_cure_alone_does_not_pass_and_does_not_tell_the_cause(leak):
    case, cause, cure = leak
    result = case.replay(**cure)
    assert (result.recovery, result.score, result.solved, result.passed) == (100, 50, False, False)
    assert "also name its cause" in result.verdict
    assert "leak" not in repr(result).lower() + result._repr_html_().lower()
    assert not case.replay(cause=cause).solved
    assert "A leak. Since this morning" in case.replay(cause=cause, **cure).verdict


def test_a_wrong_cause_gets_the_same_words_whatever_the_true_one_is():
    cases = [Case(variant(kind, "same")) for kind in (faults.storm, faults.crawler)]
    (said,) = {case.replay(cause={"leak": "pay"}).verdict for case in cases}
    assert "`activity()`" in said and "`fine`" in said


def test_an_open_transaction_that_is_not_cured_leads_to_the_next_question():
    dealt = variant(faults.forgotten_session, "next")
    (table,) = dealt.fault.diagnosis.values()
    assert "who keeps" in Case(dealt).replay(cause={"idle in transaction": table}).verdict


def test_a_right_cause_beside_a_wrong_one_does_not_solve_the_case(leak):
    case, cause, cure = leak
    assert not case.replay(cause=cause | {"more traffic": "search"}, **cure).solved


def test_both_of_two_causes_are_needed_and_naming_one_costs_nothing():
    dealt = variant(faults.lost_index_behind_leak, "two")
    case = Case(dealt)
    for name, place in dealt.fault.diagnosis.items():
        result = case.replay(cause={name: place}, **dealt.fault.cure)
        assert not result.solved
        assert "has a second" in result.verdict
        assert result.verdict.endswith("1 (free up to 8). Wrong causes: 0 (free up to 2).")


@pytest.mark.parametrize(
    ("replays", "wrong", "score"), [(5, 1, 100), (6, 1, 90), (5, 2, 80), (6, 2, 70), (9, 0, 60)]
)
def test_each_try_beyond_the_free_ones_costs_points_once(leak, replays, wrong, score):
    case, cause, cure = leak
    for longest in 2 * list(range(replays - 1)):
        case.replay(max_waiting=longest)
    for table in 2 * TABLES[:wrong]:
        case.replay(cause={"lost index": table})
    result = case.replay(cause=cause, **cure)
    assert (result.solved, result.score, result.passed) == (True, score, score >= 70)


def test_many_changes_at_once_count_as_many_replays(leak):
    assert "so far: 4 " in leak[0].replay(add_index=TABLES).verdict


def test_running_everything_again_says_the_same_and_a_solved_case_keeps_its_score(leak):
    case, cause, cure = leak

    def run_all():
        answers = [{"retries": 1}, {"cause": {"lost index": "book"}}, {"cause": cause} | cure]
        return [case.replay(**answer).verdict for answer in answers]

    first = run_all()
    case.replay(add_index=TABLES, borrow_once=PAGES)
    assert run_all() == first
    assert case.replay(cause=cause, max_waiting=1000, **cure).score == 100


def test_opening_a_case_again_keeps_its_count_and_the_exercise_can_still_be_finished():
    open_case("Many Tries", 2).replay(add_index=TABLES, borrow_once=PAGES)
    fault = deal("many tries", 2).fault
    verdict = lesson18.check(open_case("many  tries", 2), fault.cure, fault.diagnosis)
    assert verdict and "below the pass mark, 70. Score 40." in verdict.message
    assert "so far: 1 " in open_case("many tries", 3).replay(retries=1).verdict


def test_a_check_without_a_cause_says_what_to_add(leak):
    case, _, cure = leak
    verdict = lesson18.check(case, cure)
    assert not verdict and "`changes, cause`" in verdict.message
    assert all(name in verdict.message for name in CAUSES)


def test_a_page_its_table_and_its_service_are_one_place_and_spelling_is_lenient():
    case = Case(deal("practice", 5))
    for cause in ({"Slow_Call": "Details "}, {"slow-call": "edition"}, {"slow call": "cover"}):
        assert case.replay(cause=cause, call_outside="details").passed


@pytest.mark.parametrize(
    ("cause", "says"),
    [
        ({"leek": "pay"}, "Did you mean 'leak'"),
        ({"storm": "pool_size"}, "'connection storm' or 'retry storm'"),
        ({"exhaustion": "pay"}, "Choose from lost index"),
        ({"lost index": "book", "leak": "pai"}, "Did you mean 'pay'"),
        ({"leak": "pool_size"}, "say which page"),
        ({"leak": None}, "say which page"),
        ({"leak": PAGES}, "say which page"),
        ({"retry storm": "search"}, "say which setting"),
        ({"connection storm": "max_connections"}, "max_connections is fixed"),
        ("leak", "as a dict"),
        (dict.fromkeys(CAUSES, "pay"), "at most 2"),
    ],
)
def test_a_mistyped_cause_is_refused_and_costs_nothing(leak, cause, says):
    case, _, cure = leak
    with pytest.raises((TypeError, ValueError), match=says):
        case.replay(cause=cause, **cure)
    assert case.replay().verdict.endswith("0 (free up to 5). Wrong causes: 0 (free up to 1).")
