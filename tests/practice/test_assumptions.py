"""What the checks assume, and no documentation promises. An upgrade that breaks one fails here."""

import asyncio

import pytest
from nbformat import v4

from poollab import Pool, simulate
from poollab.model import Server
from poollab.practice import lesson00, lesson05
from poollab.practice._checking import briefly, exercise
from poollab.practice._runaway import Runaway, time_limit
from poollab.publish import notebooks
from support.exercise_cells import verdict


def said_in_a_kernel(source, folder):
    notebook = v4.new_notebook(cells=[v4.new_code_cell(source)])
    notebooks.run(notebook, folder)
    return verdict(notebook.cells[0])


def test_the_pools_connection_method_calls_acquire():
    """Labs a and d watch every checkout from a subclass that overrides only `acquire`."""
    leases = []

    class Watched(Pool):
        async def acquire(self):
            leases.append(await super().acquire())
            return leases[-1]

    async def main():
        async with Watched(Server(), 1, min_size=1) as pool:
            for _ in range(2):
                async with pool.connection() as connection:
                    assert leases.pop().connection is connection

    simulate(main())


def test_only_the_first_line_of_an_endless_simulations_error_is_for_its_caller():
    async def never_ends():
        while True:
            await asyncio.sleep(1)

    message = exercise(briefly)(never_ends()).message
    assert message.splitlines()[1:] == ["  never_ends() waits at `await asyncio.sleep(1)`"]


def test_a_notebooks_cell_counts_as_the_students_code_and_can_be_quoted(tmp_path):
    cell = """
from poollab.practice import lesson15
def most_websockets(limit, others):
    return others["shelf"]
lesson15.check_most_websockets(most_websockets)
"""
    assert 'KeyError at `return others["shelf"]`' in said_in_a_kernel(cell, tmp_path)


def test_a_service_gets_the_checks_limit_and_can_quote_the_notebook(tmp_path):
    cell = """
from poollab.practice import lab_g
LIMIT = 64
async def careful_search(request):
    raise KeyError(LIMIT)
lab_g.check_careful_search(careful_search, 50)
"""
    assert "KeyError at `raise KeyError(LIMIT)`: 50" in said_in_a_kernel(cell, tmp_path)


def test_tracing_goes_on_after_the_trace_function_has_raised():
    """That needs Python to drop `f_trace` at once, and only after it has turned tracing off."""
    went_on = []

    def catches_it():
        try:
            while True:
                went_on.clear()
        except Runaway:
            went_on.append(True)  # its time is over, so it is stopped again before this line

    with pytest.raises(Runaway), time_limit(0.05):
        catches_it()
    assert not went_on


def test_the_garbage_collector_shows_what_an_object_holds():
    class KeepsEveryWaiter:
        def __init__(self):
            self.waiters = []

        async def wait(self):
            self.waiters.append(asyncio.get_running_loop().create_future())
            return await self.waiters[-1]

        def announce(self, title):
            for waiter in self.waiters:
                if not waiter.done():
                    waiter.set_result(title)

    assert "should not grow" in lesson00.check_deliveries(KeepsEveryWaiter).message


def test_the_error_from_a_released_sqlite_connection_says_closed():
    async def commits_too_late(pool, loan_id):
        async with pool.connection() as connection:
            connection.execute("UPDATE loan SET return_date = '2025-05-01'")
        connection.commit()

    assert "no longer yours" in lesson05.check_return_book(commits_too_late).message


def test_sqlalchemy_names_an_unknown_option_before_its_general_advice():
    lab_e = pytest.importorskip("poollab.practice.lab_e")

    class NeverContacted:
        def url(self):
            return "postgresql+psycopg://"

    said = asyncio.run(lab_e.check_engine({"pool_sise": 3}, NeverContacted())).message
    assert said == "SQLAlchemy says: Invalid argument(s) 'pool_sise' sent to create_engine()."


def test_a_deadlines_methods_read_the_time_left_from_remaining():
    """Lab f stops the clock by overriding that one property."""
    lab_f = pytest.importorskip("poollab.practice.lab_f")

    async def main():
        deadline = lab_f._Stopped(0.25)
        await asyncio.sleep(1)
        return list(deadline.to_headers().values()), deadline.expired, deadline.reads

    assert simulate(main()) == (["250"], False, [])
