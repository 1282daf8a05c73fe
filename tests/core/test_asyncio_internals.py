"""What poollab.clock needs from asyncio's private names. A failure here means that Python changed.

`_enter_task` and `_leave_task` are described on the page "Extending" of asyncio's documentation.
`_set_running_loop` and a task's `_log_traceback` are not documented, and have no public equivalent.
"""

import ast
import asyncio
import inspect
from contextlib import suppress

import pytest

from poollab import clock

GUARDED = {"_enter_task", "_leave_task", "_set_running_loop", "_log_traceback"}


def changed(name, user):
    return f"asyncio's {name} has changed in this Python. Update {user} in poollab/clock.py."


def private(owner, name, user):
    assert hasattr(owner, name), changed(name, user)
    return getattr(owner, name)


def test_the_clock_uses_no_other_private_name():
    used = {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(clock)))
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
    }
    assert {name for name in used if name.startswith("_")} == GUARDED, "Add a test to this file."


def test_the_running_loop_can_be_replaced_and_put_back():
    names = "_set_running_loop", "_in_place_of_running_loop"
    set_running_loop = private(asyncio, *names)
    other = asyncio.AbstractEventLoop()

    async def cell():
        outer = asyncio.get_running_loop()
        set_running_loop(other)
        seen = asyncio.get_running_loop()
        set_running_loop(outer)
        return seen is other and asyncio.get_running_loop() is outer

    assert asyncio.run(cell()), changed(*names)


def test_the_running_task_can_be_left_and_entered_again():
    user = "_in_place_of_running_loop"
    leave, enter = private(asyncio, "_leave_task", user), private(asyncio, "_enter_task", user)

    async def cell():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        leave(loop, task)
        assert asyncio.current_task() is None, changed("_leave_task", user)
        enter(loop, task)
        assert asyncio.current_task() is task, changed("_enter_task", user)

    asyncio.run(cell())


@pytest.mark.parametrize("ending", ["returns", "is cancelled", "fails"])
def test_a_task_is_marked_from_its_failure_until_someone_sees_the_error(ending):
    names = "_log_traceback", "unhandled_errors"

    async def work():
        if ending != "returns":
            raise KeyError if ending == "fails" else asyncio.CancelledError

    async def marks():
        task = asyncio.create_task(work())
        seen = [private(task, *names)]
        task.add_done_callback(lambda _: seen.append(private(task, *names)))
        await asyncio.wait([task])
        seen.append(private(task, *names))
        with suppress(KeyError, asyncio.CancelledError):
            await task
        return [*seen, private(task, *names)]

    failed = ending == "fails"
    assert asyncio.run(marks()) == [False, failed, failed, False], changed(*names)
