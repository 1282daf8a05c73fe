from decimal import Decimal
from fractions import Fraction

import numpy
import pytest

from poollab.practice._cases import compare, seeded
from poollab.practice._checking import Wrong, exercise
from poollab.practice._values import number, plain, same

CASES = seeded(lambda chance: ([chance.randint(1, 9) for _ in range(chance.randint(0, 5))],))


def largest(values):
    return max(values, default=None)


@exercise
def check(answer, reference=largest):
    compare("largest", answer, reference, CASES)
    return "Well done."


def test_a_failure_shows_the_smallest_input_what_came_back_and_what_was_expected():
    verdict = check(lambda values: min(max(values), 6) if values else None)
    assert verdict.message == "largest([7]) gave 6. Expected: 7."


def test_an_error_shows_its_input():
    assert check(max).message.endswith("Input: largest([])")


def test_none_is_taken_for_a_missing_return_only_where_none_is_never_right():
    assert "return" not in check(lambda values: None).message
    assert "Is a `return` missing?" in check(lambda values: None, sum).message


def test_a_result_may_be_an_array_of_one_number():
    assert check(lambda values: numpy.array([sum(values)]), sum)


def test_an_answer_may_change_its_arguments():
    def sorts(values):
        values.sort()
        return values.pop() if values else None

    assert check(sorts)
    assert check(sorts)


@pytest.mark.parametrize(
    "value",
    [Decimal("2.5"), Fraction(5, 2), numpy.float32(2.5), numpy.array(2.5), numpy.array([2.5])],
    ids=repr,
)
def test_a_number_may_be_of_any_type(value):
    assert number(value, "size") == 2.5


@pytest.mark.parametrize("value", [True, numpy.True_, "2", [2], numpy.array([1, 2]), numpy.nan])
def test_other_values_are_not_numbers(value):
    with pytest.raises(Wrong, match="should be a number"):
        number(value, "size")


def test_a_list_may_be_any_sequence():
    for value in [(1, 2), numpy.array([1, 2]), iter([1, Decimal(2)]), range(1, 3)]:
        assert same(plain(value), [1, 2])
    for value in [[1], [2, 1], [True, 2], {1, 2}, "12"]:
        assert not same(plain(value), [1, 2])
