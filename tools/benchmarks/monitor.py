"""What the monitor costs in time, memory and disk, and how fast a week of its files is read."""

import argparse
import asyncio
import ctypes
import itertools
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from opentelemetry.instrumentation.asgi import OpenTelemetryMiddleware
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.trace import TracerProvider
from prometheus_client import Histogram
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

import ge_prof
from benchmarks import commands
from benchmarks.markers import ROUNDS, statement
from benchmarks.measure import Result, interleave, run_python
from ge_prof._in_process._fast import request_begin, request_end
from ge_prof.analysis._store import abi

REQUESTS, WORKERS, MINUTES_IN_WEEK, MINUTE_NS = 500, 4, 7 * 24 * 60, 60 * 10**9
HEADERS = [(b"host", b"localhost"), (b"accept", b"*/*"), (b"user-agent", b"benchmark")]
SCOPE = {"type": "http", "method": "GET", "path": "/infer", "query_string": b"", "headers": HEADERS}

# It runs until a whole minute of the clock is in the log. About ten requests are in flight.
TRAFFIC = """
import asyncio, glob, os, random, time, ge_prof
SLOW = 0
def footprint():
    pages = int(open("/proc/self/statm").read().split()[1])
    return pages * os.sysconf("SC_PAGESIZE"), len(os.listdir("/proc/self/task"))
async def handle():
    with ge_prof.request("POST /infer"):
        with ge_prof.range("decode"):
            await asyncio.sleep(0.001)
        if random.random() < SLOW:
            await asyncio.sleep(random.uniform(0.1, 0.5))
        with ge_prof.execute(1):
            await asyncio.sleep(random.lognormvariate(-5, 0.2))
async def traffic(until):
    due = time.time()
    while due < until:
        due += 0.001
        asyncio.create_task(handle())
        await asyncio.sleep(due - time.time())
asyncio.run(traffic(time.time() + 2))
before = footprint()
ge_prof.init({"profiler": {"switch": "off", "output": "traffic"}}, monitor=True)
ge_prof.report_model_load(1, "model")
asyncio.run(traffic(time.time() // 60 * 60 + 122))
(live,) = glob.glob(f"/dev/shm/ge_prof_live_{os.getpid()}_*")
print(*(now - then for now, then in zip(footprint(), before)), os.path.getsize(live))
"""

# Each has loaded two models and served ten routes. One in ten is killed.
DEAD_WORKERS = """
import os, random, ge_prof
from ge_prof._in_process._fast import request_begin, request_end
for worker in range(3000):
    if os.fork():
        os.wait()
        continue
    ge_prof.init({"profiler": {"switch": "off", "output": "dead"}}, monitor=True)
    for model in (1, 2):
        ge_prof.report_model_load(model, f"model {model}")
    for number in range(200):
        request = request_begin(f"GET /{number % 10}", None, random.lognormvariate(-4, 1))
        with ge_prof.execute(1 + number % 2):
            pass
        request_end(request, None if number % 7 else "ValueError")
    if worker % 10:
        ge_prof.deinit()
    os._exit(0)
print(0)
"""


def monitoring(folder: Path) -> ge_prof.profiling:
    return ge_prof.profiling({"profiler": {"switch": "off", "output": folder}}, monitor=True)


def _execute(folder: Path) -> Result:
    trials = {
        "ours": statement("with call(1): pass", call=ge_prof.execute),
        "peer": statement("with call(): pass", call=Histogram("run", "", registry=None).time),
    }
    with monitoring(folder / "execute"):
        times = interleave(trials, ROUNDS)
    return Result(
        "`with execute(id)`", times["ours"], "ns", 0.15, "`Histogram.time()`", times["peer"]
    )


async def _request_ns(app: Any) -> float:
    async def receive() -> dict[str, Any]:
        return {"type": "http.request"}

    async def send(message: object) -> None:
        pass

    began = time.thread_time_ns()
    for _ in range(REQUESTS):
        await app(dict(SCOPE), receive, send)
    return (time.thread_time_ns() - began) / REQUESTS


def _asgi(folder: Path) -> Result:
    async def infer(request: object) -> Response:
        return Response(b"answer")

    app = Starlette(routes=[Route("/infer", infer)])
    traced = OpenTelemetryMiddleware(
        app, tracer_provider=TracerProvider(), meter_provider=MeterProvider()
    )

    def trial(app: Any, hooked: bool) -> float:
        if hooked:
            ge_prof.instrument()
        try:
            return asyncio.run(_request_ns(app))
        finally:
            ge_prof.uninstrument()

    trials = {"bare": (app, False), "ours": (app, True), "peer": (traced, False)}
    with monitoring(folder / "asgi"):
        times = interleave({name: partial(trial, *how) for name, how in trials.items()}, ROUNDS)
    (served,) = commands.json_of("report", folder / "asgi")["served"]
    if (served["name"], served["count"]) != ("GET /infer", (ROUNDS + 1) * REQUESTS):
        raise RuntimeError("the hook did not count every request")
    ours, peer = (times[name] - times["bare"] for name in ("ours", "peer"))
    return Result("What the hook adds to an ASGI request", ours, "µs", 0.04, "OpenTelemetry", peer)


def _split(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        head = abi.RecordHead.from_buffer_copy(data)
        yield head.type, data[: head.size]
        data = data[head.size :]


def _whole_minute(folder: Path) -> list[bytes]:
    """The records of the log's last minute: its counts, and then what it kept."""
    (log,) = folder.glob("*.minutes")
    kinds, found = zip(*_split(log.read_bytes()))
    return list(found[max(n for n, kind in enumerate(kinds) if kind == abi.RECORD_MINUTE) :])


def _write_week(folder: Path, totals: Path, minute: list[bytes]) -> None:
    """That minute again and again, with other times and lengths."""
    folder.mkdir()
    week = bytearray()
    for number in range(MINUTES_IN_WEEK):
        back_ns = (MINUTES_IN_WEEK - number) * MINUTE_NS
        counts = abi.MinuteRecord.from_buffer_copy(minute[0])
        counts.first_ns -= back_ns
        counts.last_ns -= back_ns
        counts.number = number + 10
        week += (head := bytes(counts)) + minute[0][len(head) :]
        for record in minute[1:]:
            work = abi.WorkRecord.from_buffer_copy(record)
            work.start_ns -= back_ns
            work.duration_ns += number * 7919 % 10**6
            week += (head := bytes(work)) + record[len(head) :]
    for worker in range(WORKERS):
        stem = f"ge_prof_{worker + 1}_{'ABCD'[worker] * 8}.1"
        (folder / f"{stem}.totals").write_bytes(totals.read_bytes())
        (folder / f"{stem}.0.minutes").write_bytes(week)


def _overload(folder: Path) -> Result:
    """Each request is slower than the last, as in a growing queue, and so each is kept."""

    def trial(queued: int) -> float:
        waiting = [request_begin("/queue", None, 0) for _ in range(queued)]
        began = time.thread_time_ns()
        for _ in range(REQUESTS):
            request_end(request_begin("/queue", None, next(ages) / 1000), None)
        took = time.thread_time_ns() - began
        for request in waiting:
            request_end(request, None)
        return took / REQUESTS

    ages = itertools.count()
    with monitoring(folder / "overload"):  # not in turns, since a queue may leave its mark
        alone = interleave({"alone": partial(trial, 0)}, ROUNDS)["alone"]
        queued = interleave({"queued": partial(trial, 2000)}, ROUNDS)["queued"]
    return Result(
        "A request that is kept, with 2,000 queued", queued, "ns", 1.2, "with none", alone
    )


def _dead_workers(folder: Path) -> Iterator[Result]:
    run_python(DEAD_WORKERS, folder)
    command = commands.ge_prof("metrics", folder / "dead")
    yield Result(
        "`metrics` on 3,000 dead workers", interleave({"": command.measure}, 5)[""], "s", 1
    )
    yield Result("Its peak memory", command.peak, "MB", 100)


def bytes_for_a_request(folder: Path) -> float:
    minute = _whole_minute(folder / "traffic")
    inner = _split(minute[0][ctypes.sizeof(abi.MinuteRecord) :])
    counts = (abi.CountsRecord.from_buffer_copy(record) for _, record in inner)
    return sum(map(len, minute)) / sum(
        int(one.count) for one in counts if one.kind == abi.SERIES_OF_ROUTE
    )


def _files(folder: Path) -> Iterator[Result]:
    memory, threads, shared = run_python(TRAFFIC, folder)
    (totals,) = folder.glob("traffic/*.totals")
    yield Result(
        "Bytes stored for a request, at 1,000 a second", bytes_for_a_request(folder), "", 0.06
    )
    yield Result("Its file in /dev/shm", shared, "MB", 2)
    yield Result("Resident memory that it adds", memory, "MB", 2)
    yield Result("Threads that it adds", threads, "", 1)
    week = folder / "week"
    _write_week(week, totals, _whole_minute(folder / "traffic"))
    size = sum(path.stat().st_size for path in week.iterdir())
    yield Result("A week of four such workers", size, "MB")
    readings = {
        "`slow`": ["slow"],
        "`slow --since 6d`": ["slow", "--since=6d"],
        "`report`": ["report"],
        "`report --since 6d`": ["report", "--since=6d"],
        "`report --html`": ["report", f"--html={folder}/week.html"],
    }
    trials = {what: commands.ge_prof(*words, week).measure for what, words in readings.items()}
    for what, took in interleave(trials, 3).items():
        yield Result(f"{what} on that week", took, "s", 5)


def run(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    yield _execute(folder)
    yield _asgi(folder)
    yield _overload(folder)
    yield from _dead_workers(folder)
    yield from _files(folder)
