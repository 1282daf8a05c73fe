import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

from poollab.oncall import open_case, scoring
from poollab.oncall.key import key
from poollab.oncall.shift import CASES, deal
from support.imports import packages_loaded_by


def shift(who):
    return [deal(who, number).incident for number in range(1, CASES + 1)]


@pytest.fixture(scope="module")
def case():
    return open_case("Ada")


def test_a_name_gets_the_same_shift_however_it_is_typed():
    assert shift("Zoë Smith") == shift("  zoe\u0308   SMITH ")
    assert shift(7) == shift("7")


def test_other_names_get_other_variants_in_another_order():
    firsts = [deal(who, 1) for who in range(40)]
    assert len({dealt.incident.seed for dealt in firsts}) == 40
    assert len({next(iter(dealt.fault.cure)) for dealt in firsts}) == 4


def test_a_replay_leaves_the_case_as_it_was(case):
    first = repr(case.replay(pool_size=7))
    case.replay(retries=1, switch_off="pay")
    assert repr(case.replay(pool_size=7)) == first
    assert repr(case.replay().dashboard()) == repr(case.dashboard())


def test_the_printed_key_passes_every_case_of_a_shift():
    command = [sys.executable, "-m", "poollab.oncall.key", "Grace", "12"]
    printed = subprocess.check_output(command, text=True)
    assert printed == f"{key('Grace')}\n\n{key(12)}\n"
    calls = [line for line in printed.splitlines() if line.startswith("    case.replay(")]
    assert len(calls) == 2 * CASES
    for number, call in enumerate(calls[:CASES], 1):
        assert eval(call, {"case": open_case("Grace", number)}).passed


def test_a_case_needs_only_the_standard_library_and_does_not_load_the_key():
    code = (
        "from poollab.oncall import open_case; open_case(1).replay().dashboard()\n"
        "assert 'poollab.oncall.key' not in sys.modules"
    )
    assert packages_loaded_by(code) == ["poollab"]


@pytest.mark.parametrize(
    ("who", "number", "says"),
    [
        ("  ", 1, "name is empty"),
        (None, 1, "name in quotes"),
        (1.5, 1, "whole number"),
        ("Ada", 0, "at least 1"),
        ("Ada", CASES + 1, f"cases 1 to {CASES}"),
    ],
)
def test_a_case_that_does_not_exist_is_refused(who, number, says):
    with pytest.raises((TypeError, ValueError), match=says):
        open_case(who, number)


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"poolsize": 5}, "Did you mean 'pool_size'"),
        ({"pool_size": 0}, "at least 1"),
        ({"pool_size": "8"}, "whole number"),
        ({"pool_size": Decimal("20.5")}, "whole number"),
        ({"pool_size": 1}, "Change both"),
        ({"retries": 1000}, "at most 5"),
        ({"statement_timeout": 5000}, "is in seconds"),
        ({"acquire_timeout": float("nan")}, "finite"),
        ({"acquire_timeout": None}, "number of seconds"),
        ({"add_index": "search"}, "no table 'search'"),
        ({"call_outside": True}, "no page True. Choose from search"),
        ({"switch_off": ["pay", ["renew"]]}, "no page"),
        ({"own_pool": "export"}, "takes a dict"),
        ({"own_pool": {"export": 0}}, "export's own pool"),
    ],
)
def test_a_mistaken_change_is_refused_by_name(case, changes, says):
    with pytest.raises((TypeError, ValueError), match=says):
        case.replay(**changes)


def test_restating_a_setting_is_no_change_and_each_page_named_is_one():
    old = deal("Ada", 1).incident.after.settings
    changes = {"retries": old.retries, "max_waiting": 9, "call_outside": ["a", "b", "a"]}
    assert old.changed(changes, ["a", "b"], []).steps_from(old) == 3


@pytest.mark.parametrize(("left", "percent"), [(0, 100), (1e-20, 99), (0.5, 75), (2, 0), (9, 0)])
def test_recovery_is_the_share_of_the_shortfall_made_good(left, percent):
    def run(shortfall):
        return [scoring.Objective("search", "", "", shortfall)]

    assert scoring.recovery(run(left), run(2)) == percent


def test_a_number_of_any_type_is_the_same_change():
    old = deal("Ada", 1).incident.after.settings
    usual = {"pool_size": 20, "acquire_timeout": 0.5, "own_pool": {"a": 1, "b": 2}}
    for kind in (Decimal, Fraction, float, np.float32, np.array):
        pools = {"b": kind(2), "a": kind(1)}
        other = {"pool_size": kind(20), "acquire_timeout": kind(0.5), "own_pool": pools}
        assert repr(old.changed(other, "ab", [])) == repr(old.changed(usual, "ab", []))
