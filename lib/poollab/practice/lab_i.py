"""Checks for lab i, on a rolling deploy. The first starts a real HAProxy."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from poollab.clock import now
from poollab.practice._cases import seeded, smallest_first, trying
from poollab.practice._checking import Wrong, briefly, exercise
from poollab.practice._values import number, plain, same, shown
from poollab.servers import HAProxy, LabError, Service

# By path, what an instance does after it has carried out a renewal.
FAILURES = {
    "/crash": "closed the connection",
    "/junk": "sent a reply that is not valid HTTP",
    "/silent": "never replied",
    # Each status that `retry-on` can name, except 421 and 425, which promise that nothing was done.
    **{f"/{code}": f"answered {code}" for code in (*range(500, 505), 401, 403, 404, 408, 429)},
}
RESTART_S, READY_WITHIN_S = 3, 60


def _desk(here: SimpleNamespace) -> None:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            print(f"did {self.path}\n", end="")  # in one piece, whatever other threads print
            if self.path == "/junk":
                self.wfile.write(b"renewed\r\n\r\n")
            elif self.path == "/silent":
                self.rfile.read()  # until the balancer closes the connection
            elif self.path != "/crash":
                self.send_response(int(self.path[1:]))
                self.end_headers()

    ThreadingHTTPServer((here.host, here.port), Handler).serve_forever()


def _balancer(instances: list[Service], settings: str) -> HAProxy:
    # A health check could find the dead instance first, and then no retry would be tested.
    settings += "\ndefault-server no-check"
    try:
        return HAProxy(instances, "the check's HAProxy", settings=settings)
    except (LabError, ValueError) as error:
        raise Wrong(f"Those settings were not accepted. {error}") from None


def _post(balancer: HAProxy, path: str) -> int | None:
    with closing(HTTPConnection(balancer.host, balancer.port, timeout=10)) as connection:
        try:
            connection.request("POST", path)
            return connection.getresponse().status
        except OSError, HTTPException:
            return None


@exercise
def check_retries(settings: object) -> str:
    if not isinstance(settings, str):
        raise Wrong(f"settings should be text, with one on each line, not {shown(settings)}.")
    with Service(_desk, "check 1") as one, Service(_desk, "check 2") as other:
        balancer = _balancer([one, other], f"{settings}\ntimeout server 200ms")
        for path, failure in FAILURES.items():
            _post(balancer, path)
            if (times := sum(each.log(f"^did {path}").count("did") for each in (one, other))) > 1:
                raise Wrong(
                    f"An instance carried out a renewal, and then {failure}. The renewal was "
                    f"carried out {times} times. Expected: once. Retry only when the connection "
                    "could not be made."
                )
        one.halt()
        for instances in ([one, other], [other, one]):  # `balance` may prefer one position
            balancer = _balancer(instances, settings)
            if any(_post(balancer, "/200") != 200 for _ in range(3)):
                raise Wrong(
                    "One instance is dead, and a request that was sent to it failed. It needs "
                    "another attempt, and that attempt must go to the other instance."
                )
    return "A refused request goes to the other instance, and one that was cut off is not repeated."


@exercise
def check_timetable(notice_s: object, refused: object, longest_wait_s: object) -> str:
    inter, fall, rate, longest, grace, kept = 2, 3, 25, 10, 30, 5
    if not same(notice := number(notice_s, "notice_s"), fall * inter):
        raise Wrong(
            f"{notice:g} s is {notice / inter:g} intervals, and it takes {fall} failed checks. At "
            "worst, how long after the stop is the first of them, and how long after that is the "
            "last?"
        )
    if not same(count := number(refused, "refused"), rate * fall * inter):
        raise Wrong(
            f"The notice is right. {count:g} requests arrive in {count / rate:g} s. Requests under "
            "way are drained, so count only those that are sent before the balancer notices."
        )
    if not same(wait := number(longest_wait_s, "longest_wait_s"), grace - kept - longest):
        raise Wrong(
            "The first two are right. The wait, the longest request and the time kept for the "
            f"pool come one after another. With your wait they take {wait + longest + kept:g} s, "
            f"and with the longest wait they take all {grace} s of the grace period."
        )
    return "The balancer sets the shortest wait, and the grace period sets the longest."


class _Instance:
    """A model: a restart takes 3 s, and the new process is ready `warm_up` seconds later."""

    def __init__(self, fleet: list[_Instance], warm_up: float) -> None:
        self._fleet, self._warm_up = fleet, warm_up
        self.started_at = self.ready_at = 0.0
        self.seen_late_at = math.inf  # when it was first found not ready, after its time was over
        self.restarts, self.too_soon = 0, False

    @property
    def ready(self) -> bool:
        if self.started_at + READY_WITHIN_S + 1 < now() < self.ready_at:
            self.seen_late_at = min(self.seen_late_at, now())
        return now() >= self.ready_at

    async def restart(self) -> None:
        self.too_soon |= any(now() < each.ready_at for each in self._fleet)
        self.restarts += 1
        self.started_at = now() + RESTART_S
        self.ready_at = self.started_at + self._warm_up
        await asyncio.sleep(RESTART_S)


RollOut = Callable[[list[_Instance]], Awaitable[object]]


@exercise
def check_roll_out(roll_out: RollOut) -> str:
    never = math.inf
    cases: list[list[float]] = [[], [0], [2], [55], [75], [never]]
    cases += [[2, 2], [2, never], [never, 2], [35, 35], [1, 0, never, 2]]
    cases += seeded(lambda chance: chance.choices([0, 1, 4, 9], k=chance.randint(3, 6)), 4)
    for warm_ups in smallest_first(cases):
        times = ", ".join("never" if each == never else f"{each} s" for each in warm_ups)
        with trying(f"instances whose replacements become ready after [{times}]"):
            briefly(_release(roll_out, warm_ups), max_steps=300_000)
    briefly(_cancel(roll_out), max_steps=300_000)
    return "A good release replaces every instance, and a bad one stops at the first."


async def _cancel(roll_out: RollOut) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(10):
            result = await roll_out([_Instance([], math.inf)])
        raise Wrong(
            f"The deploy was cancelled after 10 s, and it returned {shown(result)}. "
            "Expected: CancelledError. Catch only TimeoutError."
        )


async def _release(roll_out: RollOut, warm_ups: list[float]) -> None:
    fleet: list[_Instance] = []
    fleet += [_Instance(fleet, warm_up) for warm_up in warm_ups]
    deploy = asyncio.ensure_future(roll_out(list(fleet)))
    await asyncio.wait([deploy], timeout=600)
    if any(each.too_soon for each in fleet):
        raise Wrong(
            "You stopped an instance while another was not ready. Wait for each replacement, "
            "and go no further if it never becomes ready."
        )
    if not deploy.done():
        raise Wrong("The deploy gave no answer in 600 s. After 60 s of waiting, return False.")
    result, expected = plain(deploy.result()), all(each < READY_WITHIN_S for each in warm_ups)
    late = next((each for each in fleet if now() < each.ready_at), None)
    waited = now() - late.started_at if late else 0
    if late and result is True:
        raise Wrong(
            "It returned True while a replacement was not ready. Wait for the last one too."
        )
    if late and waited < READY_WITHIN_S - RESTART_S - 1:  # the 60 s may include the restart
        raise Wrong(f"It gave up on a replacement after {waited:g} s. Each one may take 60 s.")
    # A slow poll may end a little late, but it must stop when it sees that the time is over.
    if waited > READY_WITHIN_S + 10 or any(each.seen_late_at < now() for each in fleet):
        raise Wrong("It kept waiting after a replacement's 60 s were over. Return False then.")
    if result is not expected:
        raise Wrong(f"It returned {shown(result)}. Expected: {expected}.")
    if expected and (restarts := [each.restarts for each in fleet]) != [1] * len(fleet):
        raise Wrong(f"The instances were restarted {restarts} times. Restart each instance once.")
    if not expected and not late:
        raise Wrong("It returned False, but it was not waiting for any replacement.")
