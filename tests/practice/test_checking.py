import asyncio
import sys
import time

import pytest

from poollab import simulate
from poollab.practice._checking import briefly, exercise, real_exercise


@exercise
def check(answer):
    briefly(answer())
    return "Well done."


@real_exercise
async def real_check(answer):
    await answer()
    return "Well done."


async def deadlocks():
    await asyncio.Event().wait()


async def never_ends():
    while True:
        await asyncio.sleep(1)


async def raises():
    async with asyncio.TaskGroup():
        raise KeyError("shelf")


async def exits():
    sys.exit(3)


async def cancels_itself():
    raise asyncio.CancelledError


async def blocks():
    time.sleep(60)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (deadlocks, "deadlocks() waits at `await asyncio.Event().wait()`"),
        (never_ends, "awaits for ever"),
        (raises, """KeyError at `raise KeyError("shelf")`: 'shelf'"""),
        (blocks, "Use `await asyncio.sleep`"),
        (exits, "SystemExit"),
        (cancels_itself, "CancelledError"),
        (..., "Not started"),
    ],
)
def test_a_broken_answer_gets_a_reason_and_the_next_check_works(answer, cause):
    verdict = check(answer)
    assert not verdict
    assert cause in repr(verdict)
    assert check(lambda: asyncio.sleep(1))


def test_interrupt_is_not_taken_for_a_wrong_answer():
    async def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        check(interrupted)


def test_a_check_on_the_real_clock_gives_up():
    assert "still waiting at `await asyncio.sleep(1)`" in repr(simulate(real_check(never_ends)))


def test_a_check_on_the_real_clock_leaves_none_of_the_students_tasks_running():
    tasks = []

    async def starts_one():
        tasks.append(asyncio.create_task(never_ends()))

    async def main():
        assert await real_check(starts_one)
        assert not await real_check(cancels_itself)
        await asyncio.sleep(0)
        return tasks[0].cancelled()

    assert simulate(main())


def test_many_printed_lines_are_cut_to_the_last(capsys):
    async def talks():
        for line in range(1000):
            print(line)

    assert check(talks)
    assert capsys.readouterr().out.splitlines()[1:] == [str(line) for line in range(970, 1000)]
