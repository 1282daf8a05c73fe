"""The picture says what really happened: read off its stills, as a reader would."""

import asyncio
import json
import re
from collections import Counter
from contextlib import asynccontextmanager, suppress
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from poollab import Pool, simulate
from poollab.database_model import Database
from poollab.load import Record, Request, Run, burst, drive, poisson
from poollab.model import Server
from poollab.practice import lesson02
from poollab.show import Line, one_request, picture, plot, timeline, watching
from poollab.show.chart import PICTURE, STILL


async def serve(pool, requests, **options):
    async with pool:
        return await drive(pool, requests, **options)


def watched(main):
    with watching() as seen:
        simulate(main())
    return seen


def texts(drawn):
    return [text.text for text in ElementTree.fromstring(drawn.svg).findall(".//{*}text")]


def states(run, at):
    known = r"in use by \d+|idle|opening|health check|broken|leaked|not open"
    return [text for text in texts(picture(run, at=at)) if text and re.fullmatch(known, text)]


def places(drawn):
    """Where each numbered request is."""
    moving = ElementTree.fromstring(drawn.svg).find(".//{*}g[@class='moving']")
    return {
        int(label): tuple(map(float, re.findall(r"-?[\d.]+", one.get("transform"))[:2]))
        for one in moving
        if len(one) > 1 and (label := one.findtext("{*}text", "")).isdigit()
    }


def test_a_burst_is_drawn_in_its_second_round():
    run = simulate(serve(Pool(Server(), 4), burst(12, hold=0.040)))
    drawn = picture(run, at=0.050)
    assert {"Queue: 4 waiting", "4 of 4 in use", "4 served"} <= set(texts(drawn))
    assert states(run, 0.050) == [f"in use by {number}" for number in (5, 6, 7, 8)]
    at = places(drawn)
    assert at[5][0] > at[9][0] > at[10][0] > at[11][0] > at[12][0]  # the oldest is at the front
    assert drawn.says == "12 served."
    assert drawn.table.rows == [["Pool", "4", "12", "8", "4"]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 14), st.integers(0, 99), st.sampled_from([None, 0, 3]), st.booleans())
def test_its_counts_are_the_pools_own_and_watching_changes_nothing(size, seed, queue, cores):
    requests, at, stats = poisson(40, rate=400, hold=0.02, seed=seed), 0.05, []

    async def main():
        server = Database(cores=2) if cores else Server(connect_time=0.003)
        pool = Pool(server, size, timeout=0.02, max_waiting=queue)
        asyncio.get_running_loop().call_at(at, lambda: stats.append(pool.stats))
        await asyncio.sleep(0)
        run = await serve(pool, requests)
        await asyncio.sleep(at)
        return run

    with watching() as seen:
        run = simulate(main())
    assert run.records == simulate(main()).records
    drawn = picture(seen, at=at)
    now = {f"Queue: {stats[0].waiting} waiting", f"{stats[0].busy} of {size} in use"}
    assert now <= set(texts(drawn))
    assert len(set(places(drawn).values())) == len(places(drawn)), "two requests share a seat"
    ends = Counter(one.ending for one in run.records)
    assert set(drawn.says.rstrip(".").split(", ")) == {f"{n} {end}" for end, n in ends.items()}


def test_each_state_of_a_connection_is_shown_while_it_lasts():
    async def main():
        server = Server(connect_time=1, check_time=1)
        async with Pool(server, 2, timeout=9) as pool:
            await drive(pool, [Request(0, 1)])  # opening, in use, and idle from 2 s
            await drive(pool, [Request(1, 1)])  # checked from 3 s, and in use until 5 s
            await asyncio.sleep(1)
            server.restart()
            await asyncio.sleep(1)
            await asyncio.create_task(pool.acquire())  # opens another, until 8 s
            await drive(pool, [Request(1, 1)])

    seen = watched(main)
    assert [states(seen, second + 0.5)[0] for second in range(9)] == [
        *["opening", "in use by 1", "idle", "health check", "in use by 2", "idle"],
        *["broken", "opening", "leaked"],
    ]
    assert states(seen, 0.5)[1] == "not open"
    assert "1 did not release" in picture(seen).says


def test_a_connection_is_broken_from_when_the_server_dropped_it():
    seen = watched(lambda: serve(Pool(Server(idle_timeout=5), 1), burst(2, hold=1, gap=20)))
    assert [states(seen, at) for at in (5.9, 6.1)] == [["idle"], ["broken"]]


def test_a_holder_is_at_the_server_only_during_its_query():
    async def slow(connection, request):
        await connection.query(1)
        await asyncio.sleep(1)

    seen = watched(lambda: serve(Pool(Server(), 1), [Request(0, 0)], work=slow))
    querying, holding = (places(picture(seen, at=at))[1] for at in (0.5, 1.5))
    assert querying[0] > 360 > 200 > holding[0]
    assert states(seen, 1.5) == ["in use by 1"]


def test_a_core_that_comes_free_goes_to_a_request_that_was_sharing():
    requests = [Request(0, 1), Request(0, 9), Request(0, 9)]
    seen = watched(lambda: serve(Pool(Database(cores=2), 3), requests))
    before, after = (picture(seen, at=at) for at in (1, 2))
    assert {"2 CPU cores", "3 running"} <= set(texts(before))
    assert places(after)[3] == places(before)[1] != places(before)[3]


def test_a_pool_used_inside_a_checkout_is_a_proxy():
    async def main():
        proxy = Pool(Server(), 1)

        async def through(_, request):
            async with proxy.connection() as connection:
                await connection.query(request.hold)

        apps = (serve(Pool(Server(), 2), burst(2, hold=0.1), work=through) for _ in "ab")
        await asyncio.gather(*apps)

    drawn = picture(watched(main), at=0.05)
    assert {"Proxy", "Pool 1", "Pool 2", "3 waiting", "1 running"} <= set(texts(drawn))
    assert drawn.says == "4 served."


def test_retries_keep_their_number_and_late_answers_are_not_served():
    async def main():
        pool = Pool(Server(), 1, timeout=0.3)

        async def visit():
            with one_request():
                for _ in range(9):
                    with suppress(TimeoutError):
                        async with pool.connection() as connection:
                            return await connection.query(0.5)

        await asyncio.gather(visit(), visit())

    seen = watched(main)
    assert [(one.number, one.is_retry) for one in seen.attempts] == [(1, 0), (2, 0), (2, 1)]
    assert picture(seen, deadline=0.5).says == "1 served, 1 too late, 1 timed out."
    assert "1 came back to retry, each with a flag" in texts(picture(seen, at=0.4))


def test_an_error_a_timeout_and_the_end_of_the_run_are_told_apart():
    async def work(connection, request):
        async with asyncio.timeout(5):
            await connection.query(request.hold)
        raise ValueError

    requests = [Request(0, 1), Request(0, 6), Request(4, 9)]
    errors = ValueError, TimeoutError
    pool = lambda: Pool(Server(), 3)  # noqa: E731
    seen = watched(lambda: serve(pool(), requests, work=work, tolerate=errors, until=7))
    assert picture(seen).says == "1 timed out, 1 failed, 1 unfinished."


class Leaky:
    def __init__(self, connections, timeout=1):
        self.idle, self.free = list(connections), asyncio.Semaphore(len(connections))
        self.timeout = timeout

    @asynccontextmanager
    async def connection(self):
        if self.free.locked():
            await asyncio.wait_for(self.free.acquire(), self.timeout)
        else:
            await self.free.acquire()
        connection = self.idle.pop()
        yield connection
        self.idle.append(connection)
        self.free.release()


def test_a_home_made_pool_shows_its_leak():
    async def fail(connection, request):
        await asyncio.sleep(1)
        raise ValueError

    async def main(seen):
        await drive(seen.watch(Leaky(["a", "b"])), [Request(0, 1)], fail, tolerate=ValueError)

    with watching() as seen:
        simulate(main(seen))
    assert [states(seen, at) for at in (0.5, 1)] == [["in use by 1", "idle"], ["leaked", "idle"]]


def test_a_failed_check_is_paused_where_the_pool_went_wrong():
    drawn = lesson02.check_pool(Leaky).chart
    assert "paused at 40 ms, where your pool goes wrong for request 2" in drawn.says
    assert {"leaked", "Queue: 2 waiting"} <= set(texts(drawn))
    assert (drawn.scene["paused"], drawn.scene["follow"]) == (True, 2)


def test_the_real_clock_starts_at_0_and_nothing_stays_patched():
    make = Pool.__init__

    async def main():
        pool = Pool(Server(), 1)
        with watching() as seen:
            await drive(seen.watch(pool), burst(2, hold=0.01))
        assert not {"acquire", "_on_released"} & set(vars(pool))
        assert isinstance(pool._driver, Server)
        return seen

    seen = asyncio.run(main())
    assert Pool.__init__ is make
    assert seen.attempts[0].first.asked == 0
    assert picture(seen, measured=True).says == "≈2 of ≈2 requests are served."


def test_a_large_run_is_sampled_but_counted_in_full():
    run = simulate(serve(Pool(Server(), 50, timeout=99), burst(6000, hold=1 / 64)))
    drawn = picture(run, at=1)
    assert {"Queue: 2750 waiting", "3200 served"} <= set(texts(drawn))
    assert len(drawn.scene["circles"]) == 600
    assert len(json.dumps(drawn.picture())) < 150_000


def test_a_window_leaves_out_what_ended_before_it():
    run = simulate(serve(Pool(Server(), 1), burst(10, hold=0.5, gap=1)))
    assert picture(run, start=3, until=6.2).says == "3 served, 1 unfinished."


def test_text_stays_text_and_the_output_repeats():
    name = '<b a="&">{}'
    run = Run([Record(0, 0, 1, "served", 1)])
    output = picture({name: run}, server=name, notes={0: name}, at=1).picture()
    assert output == picture({name: run}, server=name, notes={0: name}, at=1).picture()
    assert "<b" not in output[STILL] + json.dumps(output[PICTURE])
    assert texts(picture({name: run}, server=name)).count(name) == 2


def test_a_replay_is_the_picture_beside_its_timeline():
    run = simulate(serve(Pool(Server(), 2), burst(4, hold=0.04)))
    drawn = timeline(run, replay=True)
    assert repr(drawn) == repr(timeline(run))
    assert drawn.scene["chartUnit"] == 0.001 and 'class="plot-area"' in drawn.svg


ONE = Run([Record(0, 0, 1, "served", 1)])


@pytest.mark.parametrize(
    ("run", "options", "cause"),
    [
        ([1, 2], {}, "cannot draw a list"),
        (Run([]), {}, "No request was recorded"),
        (Run(ONE.records * 50_001), {}, "up to 50,000 requests"),
        (ONE, {"size": 10**9}, "up to 10,000 connections"),
        (ONE, {"pools": ["a", "b"]}, "2 names"),
        (ONE, {"server": ["a", "b"]}, "Name one server"),
        (ONE, {"start": 5}, "after the end"),
        (ONE, {"deadline": -1}, "deadline"),
        (ONE, {"at": float("nan")}, "at"),
        (ONE, {"chart": plot(Line("a", [1], [1]), x="Size", y="", says="")}, "must be a time"),
        (Run([Record(2, 1, 3, "served", 1)]), {}, "in that order"),
    ],
)
def test_bad_input_is_refused_with_its_cause(run, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        picture(run, **options)


def test_a_connection_that_several_requests_share_says_how_many():
    run = Run([Record(0, 0, end, "served", 1) for end in (1, 1, 2)])
    assert "shared by 3 requests" in texts(picture(run, at=0.5))
    assert states(run, 1.5) == ["in use by 3"]


def test_a_pool_that_closes_early_is_drawn_closed_and_the_last_is_not():
    async def main():
        for _ in range(2):
            await serve(Pool(Server(), 1), [Request(0, 1)])

    assert states(watched(main), 2) == ["not open", "idle"]


def test_a_run_does_not_claim_that_a_connection_was_open_before_its_first_use():
    run = Run([Record(0, 1, 2, "served", 1), Record(3, 3, 4, "served", 1)])
    assert texts(picture(run, size=2, at=0.5)).count("not used yet") == 2
    assert states(run, 2.5) == ["idle"]


def test_a_connection_that_is_replaced_after_the_last_request_takes_no_extra_place():
    async def main():
        async with Pool(Server(connect_time=1), 1, min_size=1) as pool:
            lease = await pool.acquire()
            await asyncio.sleep(1)
            await lease.release(discard=True)
            await asyncio.sleep(2)

    assert states(watched(main), 2.5) == ["opening"]
